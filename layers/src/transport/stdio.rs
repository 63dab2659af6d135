//! Standard input and output, whether the editor made them pipes, sockets, a terminal or files.

use std::{fmt, io, pin::Pin};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use crate::{FrameService, Peer, serve};

/// Serves the process's own client; see [`serve`] and [`Stdio::take`].
pub async fn serve_stdio<S: FrameService>(
    stack: impl FnOnce(Peer) -> S + Send + 'static,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let Stdio { reader, writer, _flags } = Stdio::take()?;
    // A worker thread learns of input itself, while the main thread would have to be woken for it.
    Ok(tokio::spawn(serve(reader, writer, stack, shutdown)).await?)
}

/// The process's standard input and output, taken for the protocol. Dropping it restores their
/// blocking modes.
pub struct Stdio {
    /// This reads standard input.
    pub reader: Pin<Box<dyn AsyncRead + Send>>,
    /// This writes standard output.
    pub writer: Pin<Box<dyn AsyncWrite + Send>>,
    _flags: Vec<platform::SavedFlags>,
}

impl fmt::Debug for Stdio {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Stdio").finish_non_exhaustive()
    }
}

impl Stdio {
    /// Takes both streams. On Unix, descriptor 0 then reads nothing and descriptor 1 writes to
    /// standard error, so that neither a child nor a stray print touches the protocol.
    ///
    /// A terminal is read on a blocking thread that cannot be interrupted: end the runtime with
    /// `shutdown_background`.
    pub fn take() -> io::Result<Self> {
        platform::take()
    }
}

#[cfg(unix)]
mod platform {
    use std::{
        fs::File,
        io,
        os::{
            fd::{AsFd, OwnedFd},
            unix::{fs::FileTypeExt, net},
        },
    };

    use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
    use tokio::net::{UnixStream, unix::pipe};

    use super::Stdio;

    /// A descriptor shares its flags with the parent process, so they are put back on drop.
    pub struct SavedFlags(OwnedFd, OFlags);

    impl Drop for SavedFlags {
        fn drop(&mut self) {
            _ = fcntl_setfl(&self.0, self.1);
        }
    }

    pub fn take() -> io::Result<Stdio> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let flags = vec![save_flags(&input)?, save_flags(&output)?];
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        // Waiting for readiness is five times as quick as tokio's own stdio, which uses a thread.
        Ok(Stdio {
            reader: match input.metadata()?.file_type() {
                kind if kind.is_fifo() => Box::pin(pipe::Receiver::from_file(input)?),
                kind if kind.is_socket() => Box::pin(socket(input)?),
                _ => Box::pin(tokio::fs::File::from_std(input)),
            },
            writer: match output.metadata()?.file_type() {
                kind if kind.is_fifo() => Box::pin(pipe::Sender::from_file(output)?),
                kind if kind.is_socket() => Box::pin(socket(output)?),
                _ => Box::pin(tokio::fs::File::from_std(output)),
            },
            _flags: flags,
        })
    }

    fn save_flags(file: &File) -> io::Result<SavedFlags> {
        Ok(SavedFlags(file.try_clone()?.into(), fcntl_getfl(file)?))
    }

    /// Node gives its children sockets in place of pipes.
    fn socket(file: File) -> io::Result<UnixStream> {
        let socket = net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}

#[cfg(not(unix))]
mod platform {
    use super::Stdio;

    pub enum SavedFlags {}

    pub fn take() -> std::io::Result<Stdio> {
        let reader = Box::pin(tokio::io::stdin());
        let writer = Box::pin(tokio::io::stdout());
        Ok(Stdio { reader, writer, _flags: Vec::new() })
    }
}
