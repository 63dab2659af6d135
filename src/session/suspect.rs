//! Keeps from the model what a provider will not take. The user can still replay all of it.

use super::entry::{Entry, Origin};
use super::history::History;

/// What may have made a provider reject a request. The "latest" is what came after the last reply,
/// which no request has got through with.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspect {
    OlderHalfOfImages,
    AllButNewestImages,
    LatestImages,
    LatestMessages,
    AnyImage,
    AnyResult,
}

impl Suspect {
    /// The suspects in the order in which they are left out, the smallest loss first. Old content
    /// is suspect too, since the provider may have changed. If the images are only too large
    /// together, the oldest make way for the one that the user is asking about.
    pub fn in_order(images_overflow: bool) -> Vec<Self> {
        let mut suspects = Vec::new();
        if images_overflow {
            suspects.extend([Self::OlderHalfOfImages, Self::AllButNewestImages]);
        }
        suspects.extend([
            Self::LatestImages,
            Self::LatestMessages,
            Self::AnyImage,
            Self::AnyResult,
        ]);
        suspects
    }

    /// What the user is told was left out.
    pub fn name(self) -> &'static str {
        match self {
            Self::OlderHalfOfImages => "the older half of the images",
            Self::AllButNewestImages => "the images before the newest",
            Self::LatestImages => "the latest images",
            Self::LatestMessages => "the latest results and messages",
            Self::AnyImage => "any image",
            Self::AnyResult => "any tool result",
        }
    }
}

impl History {
    /// Has notes stand in for the suspect. Returns false if that would try nothing new.
    pub fn withhold(&mut self, suspect: Suspect) -> bool {
        let found = self.entries_of(suspect);
        for index in &found {
            let entry = self.edit(*index);
            match suspect {
                Suspect::LatestMessages | Suspect::AnyResult => entry.withheld = true,
                _ => entry.images_refused = true,
            }
        }
        !found.is_empty()
    }

    /// The indices of a suspect's entries. There are none if an earlier suspect had the same ones.
    fn entries_of(&self, suspect: Suspect) -> Vec<usize> {
        let reply = self.last(Origin::Reply);
        let prompt = self.last(Origin::Prompt);
        let is_latest = |index: &usize| Some(*index) > reply;
        let mut images = Vec::new();
        let mut messages = Vec::new();
        for (index, entry) in self.visible().filter(|(_, entry)| is_sent(entry)) {
            if !entry.message.images.is_empty() && !entry.images_refused {
                images.push(index);
            }
            let may_be_withheld = match entry.origin {
                Origin::Result | Origin::Note => true,
                Origin::Prompt | Origin::Steering => is_latest(&index) && Some(index) != prompt,
                Origin::Reply | Origin::Summary | Origin::System => false,
            };
            if may_be_withheld {
                messages.push(index);
            }
        }
        match suspect {
            Suspect::OlderHalfOfImages => images[..images.len() / 2].to_vec(),
            Suspect::AllButNewestImages if images.len() > 2 => images[..images.len() - 1].to_vec(),
            Suspect::LatestImages => images.into_iter().filter(is_latest).collect(),
            Suspect::LatestMessages => messages.into_iter().filter(is_latest).collect(),
            Suspect::AnyImage if !images.iter().all(is_latest) => images,
            Suspect::AnyResult if !messages.iter().all(is_latest) => messages,
            _ => Vec::new(),
        }
    }
}

fn is_sent(entry: &Entry) -> bool {
    !entry.withheld && !entry.cleared
}
