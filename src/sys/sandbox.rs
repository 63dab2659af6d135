//! Confines a command with Linux's Landlock: it writes only where it is let, and uses no TCP.

use std::io;
use std::path::PathBuf;
use std::process::Command;

#[cfg(target_os = "linux")]
mod landlocked {
    use std::os::unix::process::CommandExt;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
        RulesetCreated, RulesetCreatedAttr, RulesetError, path_beneath_rules,
    };

    use super::{Command, PathBuf, io};

    /// The first version that restricts TCP.
    const VERSION: ABI = ABI::V4;
    const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];

    fn ruleset() -> Result<RulesetCreated, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(VERSION))?
            .handle_access(AccessNet::from_all(VERSION))?
            .create()
    }

    /// Whether the kernel can enforce the sandbox, and if not, why.
    pub fn check() -> io::Result<()> {
        let unsupported =
            |_| io::Error::other("it needs Linux 6.7 or later with Landlock turned on");
        ruleset().map(drop).map_err(unsupported)
    }

    /// Confines this process and replaces it with `command`. Returns only if either fails.
    pub fn exec(writable: &[PathBuf], mut command: Command) -> io::Error {
        let confine = || {
            ruleset()?
                .add_rules(path_beneath_rules(writable, AccessFs::from_write(VERSION)))?
                .add_rules(path_beneath_rules(DEVICES, AccessFs::WriteFile | AccessFs::Truncate))?
                .restrict_self()
        };
        confine().map_or_else(io::Error::other, |_| command.exec())
    }
}

#[cfg(target_os = "linux")]
pub use landlocked::{check, exec};

#[cfg(not(target_os = "linux"))]
pub fn check() -> io::Result<()> {
    Err(io::Error::other("it needs Linux"))
}

#[cfg(not(target_os = "linux"))]
pub fn exec(_writable: &[PathBuf], _command: Command) -> io::Error {
    io::Error::other("the sandbox needs Linux")
}
