//! Confines a command with Linux's Landlock, where bubblewrap cannot be used.
//!
//! Landlock binds the process that asks for it. So this program starts a copy of itself, which
//! confines itself and then becomes the command.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use super::layout::{Access, Layout};

/// What the copy is told on its command line.
#[derive(clap::Args)]
pub struct Terms {
    #[arg(long)]
    write: Vec<PathBuf>,
    #[arg(long)]
    hide: Vec<PathBuf>,
    #[arg(long)]
    read: Vec<PathBuf>,
    /// The one TCP port that may be connected to
    #[arg(long)]
    port: Option<u16>,
}

/// Makes the command that starts the copy. The command to confine is to follow as its arguments.
pub(super) fn for_command(layout: &Layout, proxy_port: u16) -> Command {
    // This is the running program even if an update has replaced its file.
    let mut copy = Command::new("/proc/self/exe");
    copy.args(["policy", "confine", "--port", &proxy_port.to_string()]);
    for (path, access) in layout.effective() {
        let option = match access {
            Access::Writable => "--write",
            Access::Hidden => "--hide",
            Access::Readable => "--read",
            // A right that is given for a folder cannot be taken away below it.
            Access::Protected => continue,
        };
        copy.arg(option).arg(path);
    }
    copy.arg("--");
    copy
}

#[cfg(target_os = "linux")]
pub use linux::{exec, is_available};

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::process::CommandExt;
    use std::path::Path;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
        RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
    };

    use super::{Command, PathBuf, Terms, io};

    /// This is the first version that restricts TCP.
    const OLDEST: ABI = ABI::V4;
    /// What the kernel has of this version is used.
    const NEWEST: ABI = ABI::V10;
    const DEVICES: [&str; 7] =
        ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

    fn ruleset() -> Result<RulesetCreated, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(OLDEST))?
            .handle_access(AccessNet::from_all(OLDEST))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(NEWEST))?
            .handle_access(AccessNet::from_all(NEWEST))?
            .scope(Scope::from_all(NEWEST))?
            .create()
    }

    pub fn is_available() -> bool {
        ruleset().is_ok()
    }

    /// Confines this process and replaces it with `command`. It returns only if either fails.
    pub fn exec(terms: &Terms, mut command: Command) -> io::Error {
        let confine = || {
            let mut readable = terms.read.clone();
            add_all_but(Path::new("/"), &terms.hide, &mut readable);
            let ports = terms
                .port
                .map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp)));
            ruleset()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir | AccessFs::Execute))?
                .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
                .add_rules(path_beneath_rules(&terms.write, AccessFs::from_all(NEWEST)))?
                .add_rules(path_beneath_rules(DEVICES, AccessFs::from_all(NEWEST)))?
                .add_rules(ports)?
                .restrict_self()
        };
        confine().map_or_else(io::Error::other, |_| command.exec())
    }

    /// Landlock can only allow, so a path is hidden by allowing everything beside it.
    fn add_all_but(path: &Path, hidden: &[PathBuf], readable: &mut Vec<PathBuf>) {
        if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
            readable.push(path.to_owned());
        } else if !hidden.iter().any(|hidden| hidden == path) {
            // A rule for a link would be one for its target, which may be hidden.
            let entries = path.read_dir().into_iter().flatten().flatten();
            for entry in
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            {
                add_all_but(&entry.path(), hidden, readable);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn is_available() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn exec(_terms: &Terms, _command: Command) -> io::Error {
    io::Error::other("Landlock needs Linux")
}
