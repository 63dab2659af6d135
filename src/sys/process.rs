//! Child processes that cannot reach our terminal and cannot outlive us.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::Instant;

pub use super::capture::Capture;
use super::tasks::blocking;

/// A child and everything it starts. When this is dropped, or we die in any way, they all get
/// SIGTERM, and SIGKILL half a second later.
pub struct Group {
    pub child: Child,
    #[cfg(unix)]
    id: rustix::process::Pid,
    /// A shell that reads the child's id, and ends the child's session when its own input ends.
    #[cfg(unix)]
    watchdog: Child,
    /// The watchdog's input. Only we hold it open, so it ends however we die.
    #[cfg(unix)]
    _watchdog_input: io::PipeWriter,
}

#[cfg(unix)]
impl Group {
    /// Starts the command in a session of its own, so with no controlling terminal. This blocks.
    fn spawn_here(mut command: Command) -> io::Result<Self> {
        use std::io::Write;

        // `timeout` and job control move to another group of the same session, so the watchdog
        // signals the whole session and not the group alone.
        const WATCHDOG_SCRIPT: &str = r#"read id || exit; read _; kill -s TERM -- "-$id" $(pgrep -s "$id")
            sleep 0.5; kill -s KILL -- "-$id" $(pgrep -s "$id")"#;
        // The watchdog comes first and the child names itself, so that it never runs unwatched.
        let (input, to_watchdog) = io::pipe()?;
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG_SCRIPT, "chatcli-watchdog"])
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut from_child = to_watchdog.try_clone()?;
        // SAFETY: `setsid` and `write` are safe between fork and exec, and nothing is allocated.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(move || {
                writeln!(from_child, "{}", rustix::process::setsid()?.as_raw_nonzero())
            });
        }
        let child = command.spawn().inspect_err(|_| drop(watchdog.start_kill()))?;
        let id = child.id().and_then(|id| rustix::process::Pid::from_raw(id as i32));
        Ok(Self {
            child,
            id: id.ok_or(io::ErrorKind::NotFound)?,
            watchdog,
            _watchdog_input: to_watchdog,
        })
    }

    /// Asks every process of the group to end.
    pub fn terminate(&mut self) {
        // It fails only if they already have.
        let _ = rustix::process::kill_process_group(self.id, rustix::process::Signal::TERM);
    }

    pub fn has_members(&self) -> bool {
        rustix::process::test_kill_process_group(self.id).is_ok()
    }
}

#[cfg(not(unix))]
impl Group {
    fn spawn_here(mut command: Command) -> io::Result<Self> {
        Ok(Self { child: command.spawn()? })
    }

    pub fn terminate(&mut self) {
        let _ = self.child.start_kill();
    }

    pub fn has_members(&self) -> bool {
        self.child.id().is_some()
    }
}

impl Group {
    /// Starts the command. That waits for the child to enter its folder and load its program, which
    /// can take long on a slow mount, so it is done off the runtime's thread.
    pub async fn spawn(command: Command) -> io::Result<Self> {
        blocking(move || Self::spawn_here(command)).await
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if matches!(self.child.try_wait(), Ok(Some(_))) && !self.has_members() {
            // It has ended by itself, and its id is free for a stranger to take.
            let _ = self.watchdog.start_kill();
            return;
        }
        self.terminate();
    }
}

/// A group with no input, whose two output streams are one pipe and so keep their order.
pub struct Running {
    pub group: Group,
    output: ChildStdout,
    buffer: Vec<u8>,
    /// Something that the child left behind may hold the pipe for ever, so once the child has
    /// exited, this is set to when reading stops.
    read_until: Option<Instant>,
    ended: bool,
}

impl Running {
    pub async fn start(mut command: Command) -> io::Result<Self> {
        #[cfg(unix)]
        use std::os::fd::OwnedFd as Owned;
        #[cfg(windows)]
        use std::os::windows::io::OwnedHandle as Owned;

        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let output = ChildStdout::from_std(Owned::from(reader).into())?;
        let group = Group::spawn(command).await?;
        // One read empties a full pipe.
        Ok(Self { group, output, buffer: vec![0; 64 << 10], read_until: None, ended: false })
    }

    /// Gives the next piece of output, or `None` once the child is done. It is cancel safe.
    pub async fn next(&mut self) -> Option<&[u8]> {
        const LINGER: Duration = Duration::from_millis(200);
        while !self.ended {
            let read = self.output.read(&mut self.buffer);
            let length = match self.read_until {
                Some(deadline) => {
                    let read = tokio::time::timeout_at(deadline, read).await;
                    self.ended = Instant::now() >= deadline;
                    read.unwrap_or(Ok(0))
                }
                None => tokio::select! {
                    length = read => length,
                    _ = self.group.child.wait() => {
                        self.read_until = Some(Instant::now() + LINGER);
                        continue;
                    }
                },
            };
            match length {
                Ok(length @ 1..) => return Some(&self.buffer[..length]),
                _ => self.ended = true,
            }
        }
        None
    }

    /// The child's exit code; as in a shell, 128 plus the signal if one ended it.
    pub async fn exit_code(&mut self) -> io::Result<i32> {
        self.group.child.wait().await.map(exit_code)
    }

    /// Waits until whatever the child left in the background has ended, and passes on its output.
    pub async fn outlive(&mut self, mut on_output: impl FnMut(&[u8])) {
        let mut open = true;
        while self.group.has_members() {
            tokio::select! {
                read = self.output.read(&mut self.buffer), if open => match read {
                    Ok(length @ 1..) => on_output(&self.buffer[..length]),
                    _ => open = false,
                },
                () = tokio::time::sleep(Duration::from_millis(500)) => {}
            }
        }
    }
}

fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(-1)
}

/// Runs a command to its end, and gives its exit code and about `limit` bytes of its output's two ends.
pub async fn run(command: Command, limit: usize) -> io::Result<(i32, String)> {
    let mut running = Running::start(command).await?;
    let mut capture = Capture::new(limit);
    while let Some(bytes) = running.next().await {
        capture.push(bytes);
    }
    Ok((running.exit_code().await?, capture.ends(limit)))
}
