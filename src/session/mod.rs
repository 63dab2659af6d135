//! A session's state, and the sessions of the process.

mod appearance;
mod approval;
mod background;
mod bulk;
mod chapters;
mod clearing;
mod conversation;
mod digest;
mod entry;
mod heap;
mod history;
mod history_background;
mod listening;
mod live;
mod markup;
mod merge;
mod mode;
mod notices;
mod past;
mod record;
mod repair;
#[cfg(test)]
mod samples;
mod steering;
pub mod store;
mod suspect;
mod transcript;
mod workspace;

pub use appearance::{PromptPart, WindowUse};
pub use approval::Approval;
pub use background::{Background, Briefing, Section};
pub use conversation::Conversation;
pub use entry::{CallKind, ChildEnd, Content, Location, ShownCall, ShownChild, estimate_tokens};
pub use history::{Cut, History, Older, TurnId};
pub use listening::Listening;
pub use live::{Process, Session};
pub use mode::{Actions, Mode};
pub use notices::Notice;
pub use steering::Steering;
pub use store::{Found, named, search};
pub use suspect::Suspect;
pub use transcript::{Replayed, ReplayedEntry};
pub use workspace::Workspace;
