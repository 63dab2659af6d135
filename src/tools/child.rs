//! The environment that child processes start in.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::process::Command;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::Config;
use crate::sys::{self, process};

/// How long the login shell's profile may take.
const PROFILE_TIMEOUT: Duration = Duration::from_secs(5);
/// A program that is found may still start one that is not, so a quick profile is waited for.
const QUICK_PROFILE: Duration = Duration::from_millis(150);

/// A command with our environment less the secrets, and the login shell's tools on its PATH.
/// Start it through `sys::process`.
pub async fn command(config: &Arc<Config>, program: impl AsRef<OsStr>) -> Command {
    let mut command = bare(config, &program);
    command.env("PATH", path_for(config, vec![program.as_ref().into()]).await);
    command
}

/// A command with our environment less the secrets.
pub(super) fn bare(config: &Config, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(config.child_environment());
    command
}

/// Our PATH, then what the login shell adds: an editor started from the desktop has a bare one.
/// A slow profile is waited for only if one of `programs` is missing without it.
pub(super) async fn path_for(config: &Arc<Config>, programs: Vec<PathBuf>) -> OsString {
    let inherited = config.var("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
    let mut dirs: Vec<PathBuf> = split_paths(inherited).collect();
    let (started, login) = login_path(config).clone();
    let added = match timeout_at(started + QUICK_PROFILE, login.clone()).await {
        Ok(added) => added,
        Err(_) if all_found(programs, dirs.clone()).await => String::new(),
        Err(_) => login.await,
    };
    for dir in split_paths(&added) {
        if dir.is_absolute() && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    join_paths(dirs).unwrap_or_else(|_| inherited.into())
}

async fn all_found(programs: Vec<PathBuf>, dirs: Vec<PathBuf>) -> bool {
    let found = move |program: &Path| dirs.iter().any(|dir| dir.join(program).is_file());
    sys::blocking(move || programs.iter().all(|program| found(program))).await
}

type LoginPath = (Instant, Shared<BoxFuture<'static, String>>);

/// Asks the login shell for its PATH, once a process: when it was asked, and its answer.
pub(super) fn login_path(config: &Config) -> &'static LoginPath {
    static ASKED: OnceLock<LoginPath> = OnceLock::new();
    ASKED.get_or_init(|| {
        let mut shell = bare(config, config.var("SHELL").unwrap_or("/bin/sh"));
        shell.args(["-l", "-i", "-c", r#"printf '\nlogin-path=%s\n' "$PATH""#]).current_dir("/");
        let asked = tokio::spawn(async {
            let (_, output) =
                timeout(PROFILE_TIMEOUT, process::run(shell, 64 << 10)).await.ok()?.ok()?;
            output.lines().rev().find_map(|line| line.strip_prefix("login-path=")).map(String::from)
        });
        (Instant::now(), asked.map(|path| path.ok().flatten().unwrap_or_default()).boxed().shared())
    })
}
