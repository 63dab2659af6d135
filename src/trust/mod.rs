//! What the user has granted each project: trust in its own settings, and hosts to reach.

mod finding;
pub mod hosts;
mod record;
mod settings;

pub use finding::{Finding, Standing};
pub use settings::{COVERED_FILES, POLICY_FILE, is_trusted, set};
