//! Child processes that end with the test, and the agent as a server.

use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::link::Link;
use super::wait::Watched;
use super::{Client, PATIENCE, World, eventually};

/// The token that `World::listen` gives the server.
pub const TOKEN: &str = "scripted-token-0123456789abcdef0123456789";

/// A child whose stderr is collected. Dropping it sends SIGTERM, then SIGKILL.
pub struct Process {
    child: Mutex<Child>,
    stderr: Arc<Watched<Collected>>,
}

#[derive(Default)]
struct Collected {
    text: String,
    closed: bool,
}

impl Process {
    #[track_caller]
    pub fn spawn(mut command: Command) -> Self {
        let spawned = command.stderr(Stdio::piped()).spawn();
        let mut child = spawned
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let lines = BufReader::new(child.stderr.take().unwrap()).split(b'\n').map_while(Result::ok);
        let stderr = Arc::new(Watched::<Collected>::default());
        let sink = stderr.clone();
        thread::spawn(move || {
            for line in lines {
                sink.update(|stderr| {
                    stderr.text += &format!("{}\n", String::from_utf8_lossy(&line))
                });
            }
            sink.update(|stderr| stderr.closed = true);
        });
        Self { child: Mutex::new(child), stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        if child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&child), signal).ok();
        }
    }

    /// Ends it as a crash would.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    pub fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        eventually("the process exits", || self.status().is_some());
        self.status().unwrap()
    }

    pub fn stderr(&self) -> String {
        self.stderr.read(|stderr| stderr.text.clone())
    }

    /// Waits for `count` lines of stderr that contain `marker`, and gives what follows it on each.
    #[track_caller]
    pub fn wait_stderr(&self, marker: &str, count: usize) -> Vec<String> {
        let found = self.stderr.wait(PATIENCE, |stderr| {
            let rests =
                stderr.text.lines().filter_map(|line| Some(line.split_once(marker)?.1.to_owned()));
            Some(rests.collect::<Vec<_>>()).filter(|rests| rests.len() >= count || stderr.closed)
        });
        let found = found.filter(|rests| rests.len() >= count);
        found.unwrap_or_else(|| panic!("no {marker:?} on stderr:\n{}", self.stderr()))
    }

    /// A figure of `/proc/PID/status` such as `VmRSS` or `VmHWM` (kB) or `Threads`; Linux only.
    pub fn figure(&self, name: &str) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::TERM);
        let deadline = Instant::now() + Duration::from_secs(5);
        while self.status().is_none() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        self.kill();
    }
}

/// Whether a process exists and is no zombie.
pub fn is_running(pid: u32) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => rustix::process::test_kill_process(Pid::from_raw(pid as i32).unwrap()).is_ok(),
    }
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Output {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs `command` to its end with `input` on stdin.
    #[track_caller]
    pub fn of(mut command: Command, input: impl Into<Vec<u8>>) -> Self {
        let ((stdin, mut to), (mut from, stdout)) =
            (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        command.stdin(stdin).stdout(stdout);
        let (process, input) = (Process::spawn(command), input.into());
        thread::spawn(move || to.write_all(&input));
        let reader = thread::spawn(move || {
            let mut bytes = Vec::new();
            from.read_to_end(&mut bytes).ok();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let code = process.wait().code().unwrap_or(-1);
        process.stderr.wait(PATIENCE, |stderr| stderr.closed.then_some(()));
        Self { code, stdout: reader.join().unwrap(), stderr: process.stderr() }
    }

    /// Stdout, asserting that the exit status was 0.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    /// Stdout and stderr together.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// `chatcli acp --listen`, running until it and its clients are dropped. It derefs to its process.
pub struct Listener {
    /// As printed after "listening on", in the order of the `--listen` flags.
    pub urls: Vec<String>,
    pub(super) process: Arc<Process>,
    pub(super) world: World,
}

impl Listener {
    /// A client on the first address, initialized.
    pub fn agent(&self) -> Client {
        self.connect(&self.urls[0]).initialized(serde_json::json!({}))
    }

    /// A client that has sent no frame yet. `url` may be that of a proxy in front of the server.
    #[track_caller]
    pub fn connect(&self, url: &str) -> Client {
        let client =
            Client::over(&self.world, Link::connect(url, TOKEN).unwrap(), self.process.clone());
        if url.starts_with("tcp:") { client.with_token(TOKEN) } else { client }
    }
}

impl Deref for Listener {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
