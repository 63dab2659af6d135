//! Tells from a command's output whether the sandbox stopped it, and at what.
//!
//! The kernel tells only the command. A test may print "permission denied" of its own, so a line
//! counts only if it also names something that the sandbox really guards.

use std::path::Path;

use super::backend::Backend;
use super::layout::{Access, Layout};

const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const REFUSED: &[&str] = &["permission denied", "operation not permitted", "eacces", "eperm"];
const COVERED: &[&str] = &["device or resource busy", "ebusy", "no such file or directory"];
const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "enetunreach",
    "could not resolve host",
    "failure in name resolution",
    "eai_again",
];
const NO_SERVER: &[&str] =
    &["connection refused", "econnrefused", "failed to connect", "couldn't connect"];

/// Names what the sandbox kept a command from doing, if its output shows that. This blocks.
pub fn what_was_stopped(
    backend: &Backend,
    layout: &Layout,
    code: i32,
    output: &str,
) -> Option<String> {
    output.lines().find_map(|line| in_line(backend, layout, code != 0, line))
}

fn in_line(backend: &Backend, layout: &Layout, has_failed: bool, line: &str) -> Option<String> {
    let lower = line.trim_end().to_lowercase();
    // A line may go on after one of its commands failed, but then it must be that very complaint.
    let says = |phrases: &[&str]| {
        phrases.iter().any(|phrase| {
            let ends_so = lower.strip_suffix(phrase).is_some_and(|start| start.ends_with(": "));
            ends_so || has_failed && lower.contains(phrase)
        })
    };
    if says(REFUSED) || says(COVERED) {
        let guarded = layout.paths(Access::Hidden).chain(layout.paths(Access::Protected));
        let mut guarded = guarded.filter(|path| {
            backend.protects_inside_roots()
                || path.parent().is_some_and(|up| layout.access(up) != Access::Writable)
        });
        if let Some(path) = guarded.find(|path| names(line, path, !lower.contains("no such file")))
        {
            return Some(format!("the use of {}, which it hides or protects", path.display()));
        }
    }
    let is_refused = !backend.has_namespaces() && says(REFUSED);
    if backend.has_namespaces() && says(READ_ONLY) || is_refused && names_path_outside(line, layout)
    {
        return Some("a write outside the project, or to a file that it protects".to_owned());
    }
    let is_about_sockets =
        ["connect", "socket", "bind", "listen"].iter().any(|word| lower.contains(word));
    if says(NO_NETWORK)
        || is_refused
            && (is_about_sockets || lower.starts_with("permissionerror") && !line.contains('\''))
    {
        return Some("a connection that does not go through its HTTP proxy".to_owned());
    }
    if has_failed && lower.contains("docker.sock") || says(NO_SERVER) && names_port_of_machine(line)
    {
        return Some("a connection to another program of this machine".to_owned());
    }
    None
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ":'\"`‘’,()".contains(c))
}

/// Whether `line` names `path` or something below it, or else, if `by_end`, the end of it.
fn names(line: &str, path: &Path, by_end: bool) -> bool {
    let mut named = words(line).map(|word| Path::new(word.trim_start_matches("./")));
    named.any(|word| {
        word.starts_with(path) || by_end && word.file_name().is_some() && path.ends_with(word)
    })
}

fn names_path_outside(line: &str, layout: &Layout) -> bool {
    // The first word is the program that complains.
    words(line).skip(1).map(Path::new).any(|path| {
        path.starts_with("..") || path.is_absolute() && layout.access(path) != Access::Writable
    })
}

/// Whether a number in `line` is a port on which a program outside the sandbox listens.
fn names_port_of_machine(line: &str) -> bool {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let mut ports = tables.iter().flat_map(|table| table.lines()).filter_map(|row| {
        let [_, local, _, LISTENING, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()
    });
    ports.any(|port| words(line).any(|word| word.parse() == Ok(port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_blamed(backend: &Backend, code: i32, output: &str) -> bool {
        let mut layout = Layout::default();
        layout.add("/p", Access::Writable);
        layout.add("/p/.env", Access::Hidden);
        what_was_stopped(backend, &layout, code, output).is_some()
    }

    #[test]
    fn the_sandbox_is_blamed_only_for_what_it_guards() {
        let bubblewrap = Backend::Bubblewrap("bwrap".into());
        assert!(is_blamed(&bubblewrap, 0, "touch: cannot touch '/etc/a': Read-only file system"));
        assert!(is_blamed(&bubblewrap, 1, "cat: .env: Permission denied"));
        assert!(is_blamed(
            &Backend::Landlock,
            1,
            "touch: cannot touch '/etc/a': Permission denied"
        ));
        for backend in [&bubblewrap, &Backend::Landlock] {
            assert!(!is_blamed(backend, 1, ""));
            assert!(!is_blamed(backend, 0, "test permission denied for guests ... ok"));
            assert!(!is_blamed(backend, 1, "FAIL: expected permission denied"));
            assert!(!is_blamed(backend, 126, "/bin/bash: line 1: ./run.sh: Permission denied"));
        }
    }
}
