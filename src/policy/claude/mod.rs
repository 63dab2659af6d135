//! Claude Code's permission rules, such as `Bash(npm run *)` and `Read(./.env)`.

mod path_pattern;
mod settings;
mod target;
mod tool;

#[cfg(fuzzing)]
pub(super) use path_pattern::Anchors;
pub(super) use path_pattern::{PathPattern, existing_matches};
pub(super) use settings::{ClaudeRule, rules};
pub use settings::{condition_holds, findings};
pub(super) use target::Target;
pub use tool::{ClaudeTool, UNNAMED_AGENT};
