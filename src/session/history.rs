//! The conversation: what the model sees, and what the user can replay.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::appearance::{Appearance, PromptPart};
use super::entry::{Entry, Origin, ShownCall, estimate_tokens, tick};
use super::past::Past;
use super::repair;
use crate::llm::{Image, Message, Model, Role};
use crate::text;

/// The messages of a conversation. A clone shares them, and so is cheap.
///
/// Its methods see only what is in memory. That is at least what the model sees, and the whole of
/// the last turn. `store::Chapters` and `store::recall_turns` reach what came before.
#[derive(Clone, Default)]
pub struct History {
    /// The messages before `entries`, which have gone to the archive.
    pub(super) past: Option<Past>,
    pub(super) entries: Vec<Arc<Entry>>,
    /// The first entry that the model sees. Those before it are only replayed.
    pub(super) start: usize,
    /// The title that the user or a loaded file gave it, in place of its first prompt.
    pub(super) title: Option<String>,
    /// The `tick` of the last change.
    pub(super) changed: u64,
    /// The tokens that the provider last counted beyond our estimate.
    pub undercount: u64,
}

/// Names a turn, also after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnId(pub u64);

/// Turns that were taken off the end of a history.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cut(#[serde(with = "super::record")] Vec<Arc<Entry>>);

impl History {
    /// Starts a turn with the user's words. `typed` is what a replay shows when that differs, as
    /// for a template.
    pub fn push_prompt(&mut self, message: Message, typed: Option<String>) {
        let typed = typed.filter(|typed| *typed != message.text);
        self.push(Entry { typed, ..Entry::new(Origin::Prompt, message) });
    }

    /// Adds words of the user's to the running turn.
    pub fn push_steering(&mut self, message: Message) {
        self.push(Entry::new(Origin::Steering, message));
    }

    /// Adds words of the engine's, which are never replayed as the user's. `shown` are the calls
    /// that they report on, such as agent mode's shell blocks.
    pub fn push_note(&mut self, text: String, shown: Vec<ShownCall>) {
        self.push(Entry { shown, ..Entry::new(Origin::Note, Message::user(text)) });
    }

    pub fn push_reply(&mut self, message: Message) {
        self.push(Entry::new(Origin::Reply, message));
    }

    /// Gives the last entry the id under which the user has seen it.
    pub(super) fn identify_last(&mut self, id: u64) {
        if let Some(last) = self.entries.len().checked_sub(1) {
            self.edit(last).id = id;
        }
    }

    /// Has a replay show the user's last message as these parts, if there are any.
    pub fn show_last_as(&mut self, parts: Vec<PromptPart>) {
        if let Some(appearance) = self.last_appearance() {
            appearance.parts = parts;
        }
    }

    /// What the user saw of the last entry, for a change.
    pub(super) fn last_appearance(&mut self) -> Option<&mut Appearance> {
        let last = self.entries.len().checked_sub(1)?;
        Some(&mut self.edit(last).appearance)
    }

    /// Keeps a paragraph of our own after the last entry, and gives the id that a replay shows it
    /// under.
    pub(super) fn keep_afterword(&mut self, paragraph: String) -> Option<u64> {
        let entry = self.entries.last()?.id;
        let appearance = self.last_appearance()?;
        appearance.afterwords.push(paragraph);
        appearance.afterwords_with_ids(entry).last().map(|(id, _)| id)
    }

    pub fn last_reply_id(&self) -> Option<u64> {
        self.last(Origin::Reply).map(|index| self.entries[index].id)
    }

    /// Marks the answer with which the history ends as a plan to approve, and gives its text.
    pub(super) fn propose_answer(&mut self) -> Option<String> {
        let answer = self.entries.last().filter(|entry| entry.origin == Origin::Reply)?;
        let text = answer.message.text.clone();
        self.last_appearance()?.is_proposal = true;
        Some(text)
    }

    /// Adds a message of role `Tool`. `shown` is `None` for a call that the user never saw.
    pub fn push_result(&mut self, message: Message, shown: Option<ShownCall>) {
        // The reply that made the call already holds its input.
        let shown = shown.map(|shown| ShownCall { input: serde_json::Value::Null, ..shown });
        self.push(Entry { shown: Vec::from_iter(shown), ..Entry::new(Origin::Result, message) });
    }

    fn push(&mut self, entry: Entry) {
        self.entries.push(Arc::new(entry));
        self.changed = tick();
    }

    /// The entry at this index, for a change after which it is saved as ours.
    pub(super) fn edit(&mut self, index: usize) -> &mut Entry {
        self.changed = tick();
        let entry = Arc::make_mut(&mut self.entries[index]);
        entry.foreign = false;
        entry.stored = OnceLock::new();
        entry.bulk_digest = OnceLock::new();
        entry
    }

    /// The index of the last entry of this origin.
    pub(super) fn last(&self, origin: Origin) -> Option<usize> {
        self.entries.iter().rposition(|entry| entry.origin == origin)
    }

    /// Puts other text in the last reply, after it was refined.
    pub fn rewrite_last_reply(&mut self, text: String) {
        if let Some(index) = self.last(Origin::Reply) {
            // Signed reasoning vouches for the old text only.
            self.edit(index).message = Arc::new(Message::assistant(text));
        }
    }

    /// Takes back the last prompt if nothing has answered it.
    pub fn drop_unanswered_prompt(&mut self) {
        if self.last(Origin::Prompt) > self.last(Origin::Reply) {
            self.drop_last_turn();
        }
    }

    /// Whether the history ends with this very prompt, of which nothing has come. The note
    /// `added_to_each` may follow it, since a new attempt brings that again.
    pub fn ends_with_attempt_at(&self, typed: &str, images: &[Image], added_to_each: &str) -> bool {
        let mut entries = self.entries.iter().rev();
        entries.find(|entry| entry.message.text != added_to_each).is_some_and(|last| {
            last.origin == Origin::Prompt && last.typed() == typed && last.message.images == images
        })
    }

    /// Takes back the last prompt and all that followed, as ACP asks after a refusal.
    pub fn drop_last_turn(&mut self) {
        if let Some(turn) = self.last_turn() {
            self.cut_from(turn);
        }
    }

    /// Every turn in memory with the words that started it, oldest first.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = (TurnId, &str)> {
        let prompts = self.entries.iter().filter(|entry| entry.origin == Origin::Prompt);
        prompts.map(|entry| (TurnId(entry.id), entry.typed()))
    }

    /// The running turn, or else the one before.
    pub fn last_turn(&self) -> Option<TurnId> {
        self.turns().next_back().map(|(id, _)| id)
    }

    /// Takes off this turn and all later ones. If the turn is not in memory, nothing changes.
    pub fn cut_from(&mut self, turn: TurnId) -> Cut {
        let Some(index) = self.entries.iter().rposition(|entry| entry.id == turn.0) else {
            return Cut::default();
        };
        let cut = self.entries.split_off(index);
        if cut.iter().any(|entry| entry.origin == Origin::Summary) || self.start > index {
            self.start = self.last(Origin::Summary).unwrap_or(0);
        }
        self.changed = tick();
        self.undercount = 0;
        Cut(cut)
    }

    /// Adds turns again that `cut_from` took off.
    pub fn put_back(&mut self, cut: Cut) {
        self.entries.extend(cut.0);
        self.start = self.start.max(self.last(Origin::Summary).unwrap_or(0));
        self.changed = tick();
    }

    /// The title that it was given, or else its first prompt on one line.
    pub fn title(&self) -> Option<String> {
        self.title.clone().or_else(|| self.title_from_prompt())
    }

    pub(super) fn set_title(&mut self, title: String) {
        self.title = Some(title);
        self.changed = tick();
    }

    pub(super) fn title_from_prompt(&self) -> Option<String> {
        if let Some(title) = self.past.as_ref().and_then(|past| past.title.clone()) {
            return Some(title);
        }
        let mut prompts = self.entries.iter().filter(|entry| entry.origin == Origin::Prompt);
        let first = prompts.find(|entry| !entry.typed().trim().is_empty())?;
        let words = first.appearance.words_for_title();
        Some(text::one_line(words.as_deref().unwrap_or(first.typed()), 60))
    }

    /// The entries that the model sees, each with its place.
    pub(super) fn visible(&self) -> impl DoubleEndedIterator<Item = (usize, &Entry)> {
        let entries = self.entries.iter().map(Arc::as_ref).enumerate().skip(self.start);
        entries.filter(|(_, entry)| entry.origin != Origin::System)
    }

    /// The number of messages that the model sees.
    pub fn len(&self) -> usize {
        self.visible().count()
    }

    pub fn is_empty(&self) -> bool {
        self.past.is_none() && self.entries.iter().all(|entry| entry.origin == Origin::System)
    }

    /// An estimate for the messages that the model sees.
    pub fn tokens(&self) -> u64 {
        self.visible().map(|(_, entry)| estimate_tokens(&entry.sent())).sum()
    }

    /// Everything in memory that was said, summarised or not.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        let said = self.entries.iter().filter(|entry| entry.origin != Origin::System);
        said.map(|entry| &*entry.message)
    }

    /// The messages of the turns after this one, or of all turns if it is not in the history. Each
    /// comes with its words if the user typed them or the model replied with them.
    pub fn messages_after(
        &self,
        turn: Option<TurnId>,
    ) -> impl Iterator<Item = (Role, Option<&str>)> {
        let known = self.entries.iter().rposition(|entry| Some(TurnId(entry.id)) == turn);
        let later = self.entries[known.map_or(0, |index| index + 1)..].iter();
        later.skip_while(|entry| entry.origin != Origin::Prompt).map(|entry| {
            let is_spoken = matches!(entry.origin, Origin::Prompt | Origin::Reply);
            (entry.message.role, is_spoken.then(|| entry.typed()))
        })
    }

    /// The one place that checks and repairs a conversation before a request. Without
    /// `native_calls`, earlier tool calls and results become text.
    pub fn for_model(&self, model: &Model, native_calls: bool) -> Vec<Arc<Message>> {
        repair::valid(self.visible().map(|(_, entry)| entry), model, native_calls)
    }

    /// Hides from the model all but the last `most` messages, less any results without their call.
    pub(super) fn keep_last(&mut self, most: usize) {
        let kept = self.visible().rev().take(most).filter(|(_, entry)| entry.can_lead());
        if let Some((start, _)) = kept.last().filter(|_| self.len() > most) {
            self.start = start;
            self.changed = tick();
        }
    }

    /// What a summary should replace so that at most `messages` of at most `tokens` remain. A
    /// prompt that waits for its answer always remains.
    pub fn older(&self, messages: usize, tokens: u64) -> Option<Older> {
        let prompt = self.last(Origin::Prompt).filter(|index| *index >= self.start);
        let waiting = prompt.filter(|_| prompt > self.last(Origin::Reply));
        let mut end = waiting.unwrap_or(self.entries.len());
        let mut kept = 0;
        for (index, entry) in self.visible().rev().take(messages) {
            kept += estimate_tokens(&entry.sent());
            if kept > tokens {
                break;
            }
            // Only the last turn is ever split.
            if entry.origin == Origin::Prompt || (entry.can_lead() && Some(index) > prompt) {
                end = end.min(index);
            }
        }
        let older = self.visible().take_while(|(index, _)| *index < end).map(|(_, entry)| entry);
        let older: Vec<_> = older.collect();
        let split = self.last(Origin::Prompt).filter(|index| *index < end);
        Some(Older {
            summary_id: fastrand::u64(..),
            last: older.last()?.id,
            request: split.map(|index| self.entries[index].message.clone()),
            plan: self.plan_before(end),
            messages: older.iter().map(|entry| entry.sent()).collect(),
        })
    }

    /// Shows the model `summary` in place of `older`. The user can still replay all of it.
    pub fn summarise(&mut self, older: &Older, summary: String) {
        let Some(last) = self.entries.iter().rposition(|entry| entry.id == older.last) else {
            return;
        };
        for index in self.start..=last {
            self.shorten_for_replay(index);
        }
        let summary_of = older.messages.len();
        let background = self.background_before(last + 1);
        let entry = Entry::new(Origin::Summary, Message::user(summary));
        let entry = Entry { id: older.summary_id, summary_of, background, ..entry };
        self.entries.insert(last + 1, Arc::new(entry));
        self.start = last + 1;
        self.changed = tick();
        self.undercount = 0;
        self.drop_stale_signatures();
    }

    /// Cuts a tool's long output to its ends, once only a replay will show it. Another program's
    /// message is left as that program wrote it.
    pub(super) fn shorten_for_replay(&mut self, index: usize) {
        const KEPT_BYTES: usize = 4_000;
        let Entry { message, foreign, .. } = &*self.entries[index];
        let is_long = message.text.len() > 2 * KEPT_BYTES || !message.images.is_empty();
        if message.role == Role::Tool && is_long && !foreign {
            let text = text::ends(&message.text, KEPT_BYTES).into_owned();
            let short = Message { text, images: Vec::new(), ..Message::clone(message) };
            self.edit(index).message = Arc::new(short);
        }
    }
}

/// The first part of what the model sees, which a summary is about to replace.
pub struct Older {
    pub messages: Vec<Arc<Message>>,
    /// The user's latest prompt, if it is not among the messages that remain.
    pub request: Option<Arc<Message>>,
    /// The latest plan, if it is not among the messages that remain.
    pub plan: Option<String>,
    /// The id that the summary will have, under which the user can already watch it being made.
    pub summary_id: u64,
    /// The id of the last of these messages, after which the summary goes.
    last: u64,
}
