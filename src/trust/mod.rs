//! What the user has granted: trust in a project's own files, hosts for it to reach, and the use of
//! other products' files.

pub mod consent;
mod finding;
pub mod hosts;
mod record;
mod settings;

pub use finding::{Finding, Standing};
pub use settings::{
    CLAUDE_FILES, HOOKS_FILE, MCP_FILES, POLICY_FILE, Trust, covered_files, is_trusted, set,
};
