//! Tells the model what a hook, such as a formatter, has made of the files that it has just edited.

use super::document::Document;
use super::seen::{self, SeenFiles};
use super::target::Target;
use crate::policy::Action;
use crate::turn::{Content, Output, Turn};
use crate::{sys, text};

/// A longer difference is not shown, and the model reads the file again.
const MAX_DIFF_BYTES: usize = 4000;

/// The text of each file that an edit has left.
pub struct Written(Vec<(Target, String)>);

impl Written {
    pub async fn read(turn: &Turn, action: &Action) -> Self {
        let mut paths: Vec<_> =
            action.parts.iter().chain([action]).flat_map(|part| &part.writes).collect();
        paths.sort();
        paths.dedup();
        let mut texts = Vec::new();
        for path in paths {
            let target = Target::new(&turn.session.workspace(), path.clone());
            texts.extend(text_of(turn, &target).await.map(|text| (target, text)));
        }
        Self(texts)
    }

    /// Adds to the edit's output how each file differs by now, and shows the user its final text.
    pub async fn tell_of_changes(self, turn: &Turn, output: &mut Output) {
        for (target, before) in self.0 {
            let Some(after) = text_of(turn, &target).await.filter(|after| *after != before) else {
                continue;
            };
            let texts = (before.clone(), after.clone());
            let diff = sys::blocking(move || text::diff::unified(&texts.0, &texts.1, 1)).await;
            output.text += &format!("\n\nA hook then changed {}", target.name);
            let seen = turn.conversation.parts.get::<SeenFiles>();
            if diff.len() <= MAX_DIFF_BYTES {
                output.text += &format!(":\n{}", text::fenced("diff", &diff));
                seen.patched(&target.path, &before, &after);
            } else {
                output.text += ". Read it again before you edit it.";
                seen.heard_of(&target.path, Some(seen::hash(&after)));
            }
            for shown in output.shown.iter_mut().flatten() {
                if let Content::Diff { path, new, .. } = shown
                    && *path == target.path
                    && *new == before
                {
                    new.clone_from(&after);
                }
            }
        }
    }
}

async fn text_of(turn: &Turn, target: &Target) -> Option<String> {
    Document::open(turn, target).await.ok()?.text
}
