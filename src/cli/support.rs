//! What the subcommands have in common.

use std::io;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::session::{Process, Session};
use crate::sys;

/// Why a subcommand failed. It is printed on stderr, and the exit status is 1.
pub type CommandError = Box<dyn std::error::Error + Send + Sync>;

pub type CommandResult<T = ()> = Result<T, CommandError>;

/// Prints a line as `println!` does, but does not panic when the reader has gone, as `head` does.
macro_rules! print_line {
    ($($line:tt)*) => {{
        let line = format!($($line)*) + "\n";
        _ = std::io::Write::write_all(&mut std::io::stdout(), line.as_bytes());
    }};
}
pub(super) use print_line;

/// Makes a token that fires when the process is told to end.
pub fn shutdown_token() -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        // A write past `ulimit -f` ends a process that does not catch this. Now it only fails.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal)
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    for signal in signals {
        let mut signal = signal?;
        let token = token.clone();
        sys::spawn(async move {
            if signal.recv().await.is_some() {
                token.cancel();
            }
        });
    }
    Ok(token)
}

/// Opens an unsaved session in the current directory, for subcommands that look at a project.
pub fn session_here(process: &Arc<Process>) -> io::Result<Arc<Session>> {
    Ok(process.open(uuid::Uuid::new_v4().to_string(), std::env::current_dir()?, Vec::new()))
}

/// Gives a text with nothing left in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_is_given_no_escape_to_obey() {
        assert_eq!(printable("a\x1b[2J\r\n\tb\rc"), "a\u{fffd}[2J\n\tb\u{fffd}c");
    }
}
