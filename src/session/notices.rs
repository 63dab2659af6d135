//! What a session has to tell its user, outside of the model's answer.

#[derive(PartialEq)]
pub struct Notice {
    pub text: String,
    /// Whether the user has to do something about it, so that it must not merely flash by.
    pub needs_action: bool,
}

/// `Session::notify` adds to these, and the running turn or the next one takes the unseen ones.
#[derive(Default)]
pub(super) struct Notices {
    /// Every notice that is said only once, whether or not it has been shown yet.
    said_once: Vec<String>,
    /// The notices that the user has not seen, oldest first.
    unseen: Vec<Notice>,
}

impl Notices {
    /// Adds a notice, unless the same words have ever been added this way.
    pub fn add_once(&mut self, notice: Notice) {
        if !self.said_once.contains(&notice.text) {
            self.said_once.push(notice.text.clone());
            self.add(notice);
        }
    }

    /// Adds a notice, unless the same one is still waiting to be shown.
    pub fn add(&mut self, notice: Notice) {
        if !self.unseen.contains(&notice) {
            self.unseen.push(notice);
        }
    }

    pub fn take_unseen(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.unseen)
    }
}
