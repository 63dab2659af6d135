//! Spells a layout as a profile for macOS's `sandbox-exec`.

use std::ffi::OsString;
use std::process::Command;

use super::layout::{Access, Layout};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// This is what any build needs. Other system services stay closed, since some start programs.
const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (regex #"^/dev/(ttys[0-9]+|fd/[0-9]+)$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.trustd.agent"))
"#;

/// Makes the command that confines another, which is to follow as its arguments.
pub fn for_command(layout: &Layout, proxy_port: u16) -> Command {
    let mut profile = BASE_PROFILE.to_owned();
    profile += &format!("(allow network-outbound (remote ip \"localhost:{proxy_port}\"))\n");
    let mut rules = Vec::new();
    // The last rule that matches decides, and a folder comes before what it holds.
    for (path, access) in layout.effective() {
        let rule = match access {
            Access::Readable => "allow file-read* (subpath",
            Access::Writable => "allow file-read* file-write* (subpath",
            Access::Protected => "deny file-write* (subpath",
            Access::Hidden => "deny file-read-data file-write* (subpath",
        };
        rules.push((rule, path));
    }
    let pinned = layout.folders_to_pin().into_iter();
    rules.extend(pinned.map(|folder| ("deny file-write-unlink (literal", folder.to_owned())));

    let mut command = Command::new(PROGRAM);
    for (number, (rule, path)) in rules.into_iter().enumerate() {
        // A path is passed as a parameter, so that nothing in its name is read as a rule.
        profile += &format!("({rule} (param \"PATH{number}\")))\n");
        let mut parameter = OsString::from(format!("-DPATH{number}="));
        parameter.push(path);
        command.arg(parameter);
    }
    command.args(["-p", &profile, "--"]);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_parameters_and_the_deeper_rule_comes_last() {
        let mut layout = Layout::default();
        layout.add("/p\")/.env", Access::Hidden);
        layout.add("/p\")", Access::Writable);
        let command = for_command(&layout, 9);
        let arguments: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        assert_eq!(arguments[..3], ["-DPATH0=/p\")", "-DPATH1=/p\")/.env", "-p"]);
        assert!(
            arguments[3]
                .ends_with("(deny file-read-data file-write* (subpath (param \"PATH1\")))\n")
        );
    }
}
