//! The namespaces that all of a session's commands share under bubblewrap.
//!
//! A job and a later command must meet on one loopback, and an overlay must be mounted only once.
//! So `bwrap` makes these namespaces one time and runs this program in them, which hands them back
//! as descriptors and exits. Each command enters them before its own `bwrap` confines it.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{Namespaces, hand_over};
#[cfg(target_os = "linux")]
pub use linux::{Namespaces, hand_over};

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io::{self, IoSlice, IoSliceMut};
    use std::mem::MaybeUninit;
    use std::net::{Ipv4Addr, TcpListener};
    use std::os::fd::{AsFd, AsRawFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    use std::sync::Arc;
    use std::time::Duration;

    use rustix::net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    };

    const PATIENCE: Duration = Duration::from_secs(10);
    const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(4));

    /// The user, network and mount namespaces, in the order in which they must be entered. They
    /// last as long as these descriptors or a command does.
    pub struct Namespaces(Arc<[OwnedFd; 3]>);

    impl Namespaces {
        /// Runs `bwrap`, which has its options already. Also returns a listener on the new
        /// loopback, for the proxy. This blocks.
        pub fn create(mut bwrap: Command) -> io::Result<(Self, TcpListener)> {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(PATIENCE))?;
            // An update may have replaced this program's file, so it is passed as a descriptor.
            bwrap.args(["--", "/proc/self/fd/1", "policy", "share-namespaces"]);
            bwrap.stdin(OwnedFd::from(theirs)).stdout(File::open("/proc/self/exe")?);
            let mut child = bwrap.stderr(Stdio::piped()).spawn()?;
            // This closes our copy of the child's end, so that its exit ends the wait below.
            drop(bwrap);

            match receive(&ours).map(<[OwnedFd; 4]>::try_from) {
                Ok(Ok([user, network, mounts, listener])) => {
                    child.wait()?;
                    Ok((Self(Arc::new([user, network, mounts])), listener.into()))
                }
                Ok(Err(_)) => {
                    let printed = child.wait_with_output()?.stderr;
                    Err(io::Error::other(String::from_utf8_lossy(&printed).trim().to_owned()))
                }
                Err(error) => {
                    child.kill()?;
                    child.wait()?;
                    Err(error)
                }
            }
        }

        /// Makes `command` start inside the namespaces.
        pub fn enter(&self, command: &mut Command) {
            let namespaces = self.0.clone();
            // SAFETY: `setns` is safe between fork and exec, the descriptors are kept open by the
            // closure, and nothing is allocated.
            #[allow(unsafe_code)]
            unsafe {
                command.pre_exec(move || {
                    for namespace in namespaces.iter() {
                        if libc::setns(namespace.as_raw_fd(), 0) != 0 {
                            return Err(io::Error::last_os_error());
                        }
                    }
                    Ok(())
                });
            }
        }
    }

    fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        rustix::io::retry_on_intr(|| {
            recvmsg(
                socket,
                &mut [IoSliceMut::new(&mut byte)],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                descriptors.extend(received);
            }
        }
        Ok(descriptors)
    }

    /// Sends this process's namespaces, and a listener on its loopback, over the socket on stdin.
    pub fn hand_over() -> io::Result<()> {
        let user = File::open("/proc/self/ns/user")?;
        let network = File::open("/proc/self/ns/net")?;
        let mounts = File::open("/proc/self/ns/mnt")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let descriptors = [user.as_fd(), network.as_fd(), mounts.as_fd(), listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(io::stdin(), &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::io;
    use std::net::TcpListener;
    use std::process::Command;

    pub struct Namespaces;

    impl Namespaces {
        pub fn create(_bwrap: Command) -> io::Result<(Self, TcpListener)> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn enter(&self, _command: &mut Command) {}
    }

    pub fn hand_over() -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
