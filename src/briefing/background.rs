//! Works out what goes with a new prompt: a whole briefing, or only what has changed since one.

use std::collections::HashSet;

use super::{origin, surroundings};
use crate::knowledge::Assembled;
use crate::llm::Model;
use crate::session::{Background, Briefing, Conversation, History, Mode, Section};
use crate::sys::{Part, Slot};
use crate::turn::Turn;

/// A section that is called up again is only pointed to if it is longer than this.
const REPEATED_BYTES: usize = 400;
const REVISIONS_FOLLOW: &str =
    "[These sections of your system prompt are new or have changed, and hold from now on.]\n\n";
/// Without this heading, the prompt would read as the end of the last skill or passage.
const PROMPT_FOLLOWS: &str = "# The user's message";

/// Whether the user has run a built-in command since the last prompt.
#[derive(Default)]
struct UserCommandRan(Slot<bool>);

impl Part for UserCommandRan {
    type Scope = Conversation;
}

/// A user who detaches a context or has a fact forgotten wants it gone from the requests, even at
/// the price of the cache. So what is withdrawn after a command is taken out of the system prompt.
pub fn note_user_command(conversation: &Conversation) {
    conversation.parts.get::<UserCommandRan>().0.set(true);
}

/// What the model is told along with the next prompt of the turn's conversation.
pub async fn background(
    turn: &Turn,
    mode: Mode,
    model: &Model,
    knowledge: Assembled,
) -> Background {
    let history = turn.conversation.history();
    let directory = turn.session.workspace().cwd.to_string_lossy().into_owned();
    let user_command_ran = turn.conversation.parts.get::<UserCommandRan>().0.replace(false);
    let told = history.revised_briefing().filter(|told| told.directory == directory);
    if let Some(told) = &told {
        let revisions = revisions(&told.sections, &knowledge.stable);
        let is_withdrawn = knowledge.lost_a_context
            || (user_command_ran && loses_a_line(&told.sections, &knowledge.stable));
        // The replaced sections stay in the system prompt, so large revisions would crowd the
        // window. At four bytes a token, this is an eighth of it.
        let revised_bytes: usize = revisions.iter().map(|section| section.body.len()).sum();
        let is_large = revised_bytes as u64 > model.window / 2;
        if told.mode == mode && told.window == model.window && !is_withdrawn && !is_large {
            let preface = preface(&history, &revisions, knowledge.relevant);
            return Background { preface, revisions, ..Background::default() };
        }
    }

    let mut surroundings = told.map(|told| told.surroundings).unwrap_or_default();
    if surroundings.is_empty() && mode.acts() {
        surroundings = surroundings::describe(&turn.session).await;
    }
    let sections = knowledge.stable;
    let moved_from = origin::moved_from(turn, &history, &directory).await;
    let briefing =
        Briefing { mode, window: model.window, directory, moved_from, surroundings, sections };
    Background {
        // A new briefing does away with the earlier prefaces, so none can be pointed to.
        preface: preface(&History::default(), &[], knowledge.relevant),
        briefing: Some(Box::new(briefing)),
        ..Background::default()
    }
}

fn preface(history: &History, revisions: &[Section], called_up: Vec<Section>) -> String {
    let mut preface = String::new();
    if !revisions.is_empty() {
        preface += REVISIONS_FOLLOW;
    }
    for mut revision in revisions.iter().cloned() {
        if revision.body.is_empty() {
            revision.body = "This section no longer applies.".to_owned();
        }
        preface += &revision.to_string();
    }
    for mut section in called_up {
        if section.body.len() > REPEATED_BYTES && history.has_in_a_preface(&section.to_string()) {
            section.body = "This applies again, as it was given earlier.".to_owned();
        }
        preface += &section.to_string();
    }
    if !preface.is_empty() {
        preface += PROMPT_FOLLOWS;
    }
    preface
}

/// The sections that are new or changed, and an empty one for each that is gone.
fn revisions(told: &[Section], current: &[Section]) -> Vec<Section> {
    let mut revisions = Vec::new();
    for old in told {
        if current.iter().all(|section| section.title != old.title) {
            revisions.push(Section { title: old.title.clone(), body: String::new() });
        }
    }
    revisions.extend(current.iter().filter(|section| !told.contains(section)).cloned());
    revisions
}

fn loses_a_line(told: &[Section], current: &[Section]) -> bool {
    let kept: HashSet<_> = current.iter().flat_map(lines).collect();
    told.iter().flat_map(lines).any(|line| !kept.contains(line))
}

fn lines(section: &Section) -> impl Iterator<Item = &str> {
    section.body.lines().chain([section.title.as_str()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections(pairs: &[(&str, &str)]) -> Vec<Section> {
        let section =
            |&(title, body): &(&str, &str)| Section { title: title.into(), body: body.into() };
        pairs.iter().map(section).collect()
    }

    #[test]
    fn only_what_differs_is_revised() {
        let told = sections(&[("same", "a"), ("changed", "b"), ("gone", "c")]);
        let current = sections(&[("new", "d"), ("same", "a"), ("changed", "B")]);
        let expected = sections(&[("gone", ""), ("new", "d"), ("changed", "B")]);
        assert_eq!(revisions(&told, &current), expected);
    }

    #[test]
    fn adding_and_reordering_lose_nothing() {
        let told = sections(&[("facts", "a\nb")]);
        assert!(!loses_a_line(&told, &sections(&[("facts", "c\nb\na")])));
        assert!(loses_a_line(&told, &sections(&[("facts", "a")])));
    }
}
