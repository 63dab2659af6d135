//! Keeps from the model what a provider will not take. The user can still replay all of it.

use super::entry::{Entry, Origin};
use super::history::History;

/// What may have made a provider reject a request.
#[derive(Clone, Copy)]
pub struct Suspect {
    /// What the user is told was left out.
    pub name: &'static str,
    images_only: bool,
    /// Whether it is only what came after the last reply, which no request has got through with.
    new: bool,
}

impl Suspect {
    /// The smallest loss comes first. Old content is suspect too, since the provider may have changed.
    pub const ALL: [Self; 4] = [
        Self { name: "the latest images", images_only: true, new: true },
        Self { name: "the latest results and messages", images_only: false, new: true },
        Self { name: "any image", images_only: true, new: false },
        Self { name: "any tool result", images_only: false, new: false },
    ];
}

impl History {
    /// Has notes stand in for the suspect. Returns false if that would try nothing new.
    pub fn withhold(&mut self, suspect: Suspect) -> bool {
        let reply = self.last(Origin::Reply);
        let prompt = self.last(Origin::Prompt);
        let is_new = |index: usize| Some(index) > reply;
        let matches = |index: usize, entry: &Entry| match entry.origin {
            _ if entry.withheld || entry.cleared || (suspect.new && !is_new(index)) => false,
            _ if suspect.images_only => !entry.message.images.is_empty() && !entry.images_refused,
            Origin::Result | Origin::Note => true,
            Origin::Prompt | Origin::Steering => is_new(index) && Some(index) != prompt,
            Origin::Reply | Origin::Summary | Origin::System => false,
        };
        let found = self.visible().filter(|(index, entry)| matches(*index, entry));
        let found: Vec<_> = found.map(|(index, _)| index).collect();
        if !found.iter().any(|index| is_new(*index) == suspect.new) {
            return false;
        }
        for index in found {
            let entry = self.edit(index);
            if suspect.images_only {
                entry.images_refused = true;
            } else {
                entry.withheld = true;
            }
        }
        true
    }
}
