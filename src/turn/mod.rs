//! One prompt being answered, and its ports to whoever drives it. It knows no wire protocol.

mod arriving;
mod audience;
mod call;
mod child;
mod dialog;
mod editor;
mod handle;
mod output;
mod relay;
mod request;
mod request_counts;

pub use self::arriving::call_id;
pub use self::audience::{Audience, CompactionStage, Event, PlanItem, PlanItemStatus, Severity};
pub use self::call::{Permit, PreparedCall, Work};
pub use self::child::ChildTurn;
pub use self::handle::{ChildSession, ChildSessions, Overrides, RunLock, ToolStack, Turn};
pub use self::output::{Finished, Output};
pub use self::relay::{Relay, Voice};
pub use self::request::{Caller, RequestedCall};
pub use self::request_counts::{RequestCount, RequestCounts};
pub use crate::session::{ChildEnd, Content};
pub use dialog::{Button, ButtonEffect, Dialog, Pressed, Topic};
pub use editor::{Editor, Launch, Screen, Terminal, Unavailable};
