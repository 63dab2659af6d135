//! A history, with the state that is only true of it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::appearance::{PromptPart, WindowUse};
use super::background::Background;
use super::entry::{ShownCall, tick};
use super::history::{Cut, History, Older, TurnId};
use super::past::Past;
use super::suspect::Suspect;
use crate::llm::Message;
use crate::sys::Parts;

/// What one model context has been told. A session has one, and each subagent gets its own.
///
/// The history's lock never leaves this type: readers get a snapshot, and each change is a method.
/// [`History`] describes what those methods do.
#[derive(Default)]
pub struct Conversation {
    history: Mutex<Arc<History>>,
    /// Notes of events, such as a job's end. The engine takes them before its next step.
    inbox: Mutex<Vec<Note>>,
    upcoming: Mutex<Upcoming>,
    /// Other modules' state about this history, such as which files the model has read.
    pub parts: Parts<Conversation>,
}

struct Note {
    text: String,
    /// Whether it is still true and of use once the conversation has started over.
    outlasts_history: bool,
}

/// What the user has seen of a prompt or a reply before it is in the history. Pushing it takes this.
#[derive(Default)]
struct Upcoming {
    prompt_parts: Vec<PromptPart>,
    /// The corrections that have mentions, by the text of their messages.
    steering_parts: HashMap<String, Vec<PromptPart>>,
    reply_id: Option<u64>,
    usage: Option<WindowUse>,
}

impl Conversation {
    /// The history as it is now. Taking it copies nothing; a change copies it if it is still held.
    pub fn history(&self) -> Arc<History> {
        self.history.lock().clone()
    }

    fn change<T>(&self, change: impl FnOnce(&mut History) -> T) -> T {
        change(Arc::make_mut(&mut self.history.lock()))
    }

    /// Starts over with another history, and forgets all that was known about the old one.
    pub(super) fn restart(&self, history: History) {
        *self.history.lock() = Arc::new(History { changed: tick(), ..history });
        self.inbox.lock().retain(|note| note.outlasts_history);
        self.parts.clear();
    }

    /// Leaves word of an event for the model's next step; the user is shown its first line. It
    /// replaces an unheard note that starts with `topic`, and is dropped with the history.
    pub fn tell_model(&self, topic: &str, text: String) {
        self.leave_note(topic, Note { text, outlasts_history: false });
    }

    /// Like `tell_model`, for what belongs to the session and so outlasts the history, as a job does.
    pub fn tell_model_of_session(&self, topic: &str, text: String) {
        self.leave_note(topic, Note { text, outlasts_history: true });
    }

    fn leave_note(&self, topic: &str, note: Note) {
        let mut inbox = self.inbox.lock();
        inbox.retain(|unheard| !unheard.text.starts_with(topic));
        inbox.push(note);
    }

    /// Drops an unheard note that starts with `topic`, since a tool's result says the same.
    pub fn withdraw_note(&self, topic: &str) {
        self.inbox.lock().retain(|unheard| !unheard.text.starts_with(topic));
    }

    /// The notes that the model has not heard yet.
    pub fn take_inbox(&self) -> Vec<String> {
        self.inbox.lock().drain(..).map(|note| note.text).collect()
    }

    pub fn push_prompt(&self, message: Message, typed: Option<String>) {
        self.change(|history| history.push_prompt(message, typed));
    }

    pub fn push_prompt_with(&self, message: Message, typed: Option<String>, with: Background) {
        let parts = std::mem::take(&mut self.upcoming.lock().prompt_parts);
        self.change(|history| {
            history.push_prompt_with(message, typed, with);
            history.show_last_as(parts);
        });
    }

    /// Notes how the user put together the prompt that `push_prompt_with` is about to add.
    pub fn expect_prompt(&self, parts: Vec<PromptPart>) {
        self.upcoming.lock().prompt_parts = parts;
    }

    /// Notes the same of the correction that has this text, which the running turn has yet to take.
    pub fn expect_steering(&self, text: &str, parts: Vec<PromptPart>) {
        if !parts.is_empty() {
            self.upcoming.lock().steering_parts.insert(text.to_owned(), parts);
        }
    }

    /// Gives the id that the next reply will have, so that it can be shown under it as it streams.
    pub fn expect_reply(&self) -> u64 {
        *self.upcoming.lock().reply_id.insert(fastrand::u64(..))
    }

    /// Notes how full the window is with the reply that is about to be added.
    pub fn note_usage(&self, usage: WindowUse) {
        self.upcoming.lock().usage = Some(usage);
    }

    pub fn keep_afterword(&self, paragraph: String) -> Option<u64> {
        self.change(|history| history.keep_afterword(paragraph))
    }

    pub fn propose_answer(&self) -> Option<String> {
        self.change(History::propose_answer)
    }

    pub fn set_title(&self, title: String) {
        self.change(|history| history.set_title(title));
    }

    pub fn set_plan(&self, plan: String) {
        self.change(|history| history.set_plan(plan));
    }

    pub fn clear_old_results(&self, kept_tokens: u64, least_saved: u64) -> usize {
        self.change(|history| history.clear_old_results(kept_tokens, least_saved))
    }

    pub fn push_steering(&self, message: Message) {
        let parts = self.upcoming.lock().steering_parts.remove(&message.text).unwrap_or_default();
        self.change(|history| {
            history.push_steering(message);
            history.show_last_as(parts);
        });
    }

    pub fn push_note(&self, text: String, shown: Vec<ShownCall>) {
        self.change(|history| history.push_note(text, shown));
    }

    pub fn push_reply(&self, message: Message) {
        let id = self.upcoming.lock().reply_id.take();
        let usage = self.upcoming.lock().usage.take();
        self.change(|history| {
            history.push_reply(message);
            if let Some(id) = id {
                history.identify_last(id);
            }
            if let Some(appearance) = history.last_appearance() {
                appearance.usage = usage;
            }
        });
    }

    pub fn push_result(&self, message: Message, shown: Option<ShownCall>) {
        self.change(|history| history.push_result(message, shown));
    }

    pub fn rewrite_last_reply(&self, text: String) {
        self.change(|history| history.rewrite_last_reply(text));
    }

    pub fn drop_unanswered_prompt(&self) {
        self.change(History::drop_unanswered_prompt);
    }

    pub fn drop_last_turn(&self) {
        self.change(History::drop_last_turn);
    }

    pub fn cut_from(&self, turn: TurnId) -> Cut {
        self.change(|history| history.cut_from(turn))
    }

    pub fn put_back(&self, cut: Cut) {
        self.change(|history| history.put_back(cut));
    }

    pub fn summarise(&self, older: &Older, summary: String) {
        self.change(|history| history.summarise(older, summary));
    }

    pub fn withhold(&self, suspect: Suspect) -> bool {
        self.change(|history| history.withhold(suspect))
    }

    pub fn set_undercount(&self, tokens: u64) {
        self.change(|history| history.undercount = tokens);
    }

    pub(super) fn keep_last(&self, messages: usize) {
        self.change(|history| history.keep_last(messages));
    }

    pub(super) fn release(&self, chapter: &History, past: Past) {
        self.change(|history| history.release(chapter, past));
    }

    pub(super) fn recall(&self, chapter: History) {
        self.change(|history| history.recall(chapter));
    }

    pub(super) fn merge(&self, theirs: History, written: u64) -> bool {
        self.change(|history| history.merge(theirs, written))
    }

    /// The history, and a tick that is later than its changes and earlier than any that it lacks.
    pub(super) fn history_with_tick(&self) -> (Arc<History>, u64) {
        let history = self.history.lock();
        (history.clone(), tick())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_notes_of_the_session_reach_a_new_conversation() {
        let conversation = Conversation::default();
        conversation.tell_model("Errors", "Errors in a.py".to_owned());
        conversation.tell_model_of_session("Job 1", "Job 1 has ended.".to_owned());
        conversation.restart(History::default());
        assert_eq!(conversation.take_inbox(), ["Job 1 has ended."]);
    }
}
