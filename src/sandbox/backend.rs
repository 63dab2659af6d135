//! The mechanisms that can confine a command.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub enum Backend {
    /// This holds the path of `bwrap`. It is looked up once, so no command can put another first.
    Bubblewrap(PathBuf),
    Landlock,
    Seatbelt,
}

impl Backend {
    /// Whether it can hide a file, or make one read-only, inside a folder that is writable.
    pub fn protects_inside_roots(&self) -> bool {
        *self != Self::Landlock
    }

    /// Whether a command gets a `/tmp` and a loopback that no other program shares.
    pub fn has_namespaces(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    /// Says in whole sentences where it falls short of bubblewrap, if it does.
    pub fn weakness(&self) -> Option<&'static str> {
        match self {
            Self::Bubblewrap(_) => None,
            Self::Landlock => Some(
                "Landlock is weaker than bubblewrap: inside the project it can neither hide secret \
                 files nor protect git's hooks and settings, and tests cannot listen on loopback. \
                 Install `bubblewrap` and allow it user namespaces to have that.",
            ),
            Self::Seatbelt => Some("Under Seatbelt, tests cannot listen on loopback."),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "Landlock",
            Self::Seatbelt => "Seatbelt",
        })
    }
}
