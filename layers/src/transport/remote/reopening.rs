//! What the bridge tells a server that has forgotten the editor's sessions.

use serde::{Deserialize, Serialize};

use crate::Call;

/// The member of `session/resume`'s `_meta` that holds the [`Reopening`].
pub(super) const REOPENING: &str = "acp-layers/reopen";

/// Marks a `session/resume` that the [`Bridge`](super::Bridge) sends by itself, for a session that
/// is still open in the editor.
///
/// An agent that saves nothing for an unused session should open an empty one under that id, since
/// the editor has no way to learn that its session is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reopening {
    /// The session came from `session/new` and has had no prompt, so an empty one loses nothing.
    /// The bridge sets its mode and options again.
    pub unused: bool,
}

impl Reopening {
    /// Reads the mark from a call's params, if they have one.
    pub fn of(call: &Call) -> Option<Self> {
        #[derive(Deserialize)]
        struct Params {
            _meta: Meta,
        }
        #[derive(Deserialize)]
        struct Meta {
            #[serde(rename = "acp-layers/reopen")]
            reopening: Reopening,
        }
        call.parse().ok().map(|params: Params| params._meta.reopening)
    }
}
