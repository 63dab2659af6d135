//! What a client shows as still going on in a turn: its tool calls and its subagents.

use tokio_util::sync::CancellationToken;

use crate::{
    Peer, SessionId,
    schema::{SubagentUpdate, ToolCall, ToolContent, ToolStatus, Update, WorkState},
};

/// A client that takes a turn over must be told of these, since it will hear of their end.
#[derive(Default)]
pub(crate) struct Unfinished {
    calls: Vec<OpenCall>,
    pub subagents: Vec<RunningSubagent>,
}

struct OpenCall {
    session: SessionId,
    call: ToolCall,
    name: Option<String>,
}

pub(crate) struct RunningSubagent {
    pub parent: SessionId,
    /// This announced the child. Its state is kept current.
    pub announcement: SubagentUpdate,
    /// Firing this stops the child alone.
    pub token: CancellationToken,
    /// The child waits for this many answers of the user's.
    pub open_dialogs: usize,
}

impl Unfinished {
    /// Follows an update that was sent for `session`.
    pub fn track(&mut self, session: &SessionId, update: Update) {
        let open = |call, name| OpenCall { session: session.clone(), call, name };
        match update {
            Update::ToolCall(call) => self.calls.push(open(call, None)),
            Update::NamedCall(named) => self.calls.push(open(named.call, Some(named.name))),
            Update::ToolCallUpdate(change) => {
                let Some(OpenCall { call, .. }) = self.call(session, &change.id) else { return };
                call.status = change.status.or(call.status);
                call.kind = change.kind.or(call.kind);
                call.title = change.title.or(call.title.take());
            }
            _ => return,
        }
        self.calls.retain(|open| {
            !matches!(open.call.status, Some(ToolStatus::Completed | ToolStatus::Failed))
        });
    }

    pub fn has_call(&mut self, session: &SessionId, id: &str) -> bool {
        self.call(session, id).is_some()
    }

    fn call(&mut self, session: &SessionId, id: &str) -> Option<&mut OpenCall> {
        self.calls.iter_mut().find(|open| open.call.id == id && open.session == *session)
    }

    pub fn subagent(&mut self, id: &str) -> Option<&mut RunningSubagent> {
        self.subagents.iter_mut().find(|child| *child.announcement.session_id == *id)
    }

    /// Tells a client that takes over the turn of `session` of all that goes on in it.
    pub fn announce_to(&self, peer: &Peer, session: &SessionId) {
        for child in self.subagents_known_to(peer) {
            peer.update(&child.parent, &Update::SubagentUpdate(child.announcement.clone()));
        }
        for open in self.calls_known_to(peer, session) {
            peer.update(&open.session, &Update::call(open.call.clone(), open.name.clone()));
        }
    }

    /// Tells a client that has lost the turn of `session` not to wait for the end of anything.
    pub fn withdraw_from(&self, peer: &Peer, session: &SessionId) {
        for open in self.calls_known_to(peer, session) {
            let closed = ToolCall {
                status: Some(ToolStatus::Failed),
                content: Some(vec![ToolContent::text("This goes on in another client.")]),
                ..ToolCall::new(&open.call.id)
            };
            peer.update(&open.session, &Update::ToolCallUpdate(closed));
        }
        for child in self.subagents_known_to(peer) {
            let id = child.announcement.session_id.clone();
            let unknown = SubagentUpdate::new(id, WorkState::Unknown);
            peer.update(&child.parent, &Update::SubagentUpdate(unknown));
        }
    }

    fn subagents_known_to(&self, peer: &Peer) -> &[RunningSubagent] {
        if peer.capabilities().subagents { &self.subagents } else { &[] }
    }

    fn calls_known_to(&self, peer: &Peer, session: &SessionId) -> impl Iterator<Item = &OpenCall> {
        let knows_subagents = peer.capabilities().subagents;
        self.calls.iter().filter(move |open| knows_subagents || open.session == *session)
    }
}
