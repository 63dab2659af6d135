//! A session's state, and the sessions of the process.

mod background;
mod catalog;
mod clearing;
mod conversation;
mod entry;
mod file;
mod history;
mod live;
mod markup;
mod merge;
mod mode;
pub mod named;
mod output;
mod record;
mod repair;
mod search;
mod steering;
pub mod store;
mod suspect;
mod told;
mod transcript;
mod workspace;

pub use background::{Background, Briefing, Section};
pub use conversation::Conversation;
pub use entry::{CallKind, Content, Location, ShownCall, estimate_tokens};
pub use history::{Cut, History, Older, TurnId};
pub use live::{Process, Session};
pub use mode::{Actions, Mode};
pub use search::{Found, search};
pub use steering::{Listening, Steering};
pub use suspect::Suspect;
pub use transcript::Replayed;
pub use workspace::Workspace;
