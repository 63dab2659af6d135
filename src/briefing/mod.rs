//! Decides where in a request the model is told each thing besides the messages.
//!
//! A provider charges less for a request that begins with the whole of an earlier one, and signed
//! reasoning is valid only in such a request. So the system prompt is fixed at a conversation's
//! start, and whatever changes later is told in the preface of the next prompt.

mod background;
mod origin;
mod planning;
mod surroundings;
mod system_prompt;

pub use background::{background, note_user_command};
pub use origin::note_saved_directory;
pub use planning::PLANNING;
pub use system_prompt::system_prompt;
