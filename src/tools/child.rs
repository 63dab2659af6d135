//! The environment that child processes start in.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::Config;
use crate::sys::process;

/// How long the login shell's profile may hold up a child.
const PROFILE_WAIT: Duration = Duration::from_secs(3);
/// How long it may go on, for the sake of later ones.
const PROFILE_TIMEOUT: Duration = Duration::from_secs(15);

/// A command with our environment less the secrets, and the login shell's tools on its PATH.
/// Start it through `sys::process`.
pub async fn command(config: &Config, program: impl AsRef<OsStr>) -> Command {
    let mut command = bare(config, program);
    command.env("PATH", search_path(config).await);
    command
}

/// A command with our environment less the secrets.
pub(super) fn bare(config: &Config, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(config.child_environment());
    command
}

/// Our PATH, then what the login shell adds: an editor started from the desktop has a bare one.
pub(super) async fn search_path(config: &Config) -> OsString {
    let inherited = config.var("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
    let mut dirs: Vec<PathBuf> = split_paths(inherited).collect();
    let LoginPath { asked, mut answer } = ask_login_shell(config).clone();
    let _ = timeout_at(asked + PROFILE_WAIT, answer.changed()).await;
    for dir in split_paths(&*answer.borrow()) {
        if dir.is_absolute() && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    join_paths(dirs).unwrap_or_else(|_| inherited.into())
}

#[derive(Clone)]
pub(super) struct LoginPath {
    asked: Instant,
    /// Empty until the shell has answered.
    answer: watch::Receiver<String>,
}

/// Asks for its PATH, once a process.
pub(super) fn ask_login_shell(config: &Config) -> &'static LoginPath {
    static ASKED: OnceLock<LoginPath> = OnceLock::new();
    ASKED.get_or_init(|| {
        let mut shell = bare(config, config.var("SHELL").unwrap_or("/bin/sh"));
        shell.args(["-l", "-i", "-c", r#"printf '\nlogin-path=%s\n' "$PATH""#]).current_dir("/");
        let (sender, answer) = watch::channel(String::new());
        tokio::spawn(timeout(PROFILE_TIMEOUT, async move {
            let (_, output) = process::run(shell, 64 << 10).await.ok()?;
            let path = output.lines().rev().find_map(|line| line.strip_prefix("login-path="))?;
            sender.send(path.to_owned()).ok()
        }));
        LoginPath { asked: Instant::now(), answer }
    })
}
