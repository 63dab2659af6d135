//! The words in which the model hears that a call was not let through.

use crate::text;

pub struct Refusal {
    pub reason: String,
    /// This is false if the call could not have run anyway, like a patch that does not apply.
    pub forbidden: bool,
}

impl Refusal {
    pub fn impossible(reason: String) -> Self {
        Self { reason, forbidden: false }
    }

    pub fn by_policy(rule: &str) -> Self {
        Self::forbidden(format!("Blocked by policy: {rule}. Do not retry it or work around it."))
    }

    pub fn by_hook(reason: &str) -> Self {
        Self::forbidden(format!("Blocked by a hook of the user's: {reason}"))
    }

    pub fn nobody_to_ask() -> Self {
        Self::forbidden(
            "Not run: it needs approval, and there is nobody to ask, since a script started this \
             run. Do not retry it or work around it. Go on with what needs no approval, and say \
             what is left to do.",
        )
    }

    pub fn by_user() -> Self {
        Self::forbidden("The user refused this action. Do not retry it.")
    }

    pub fn by_user_for_good() -> Self {
        Self::forbidden(
            "The user refused this action permanently: a rule now blocks it. Do not retry it.",
        )
    }

    pub fn no_dialogs(why_ask: &str) -> Self {
        Self::forbidden(format!(
            "Not run: it needs the user's approval ({why_ask}), and this client does not support \
             permission dialogs. Do not retry it; tell the user."
        ))
    }

    pub fn dialog_dismissed() -> Self {
        Self::forbidden(
            "Not run: the user dismissed the permission dialog without choosing. Do not retry it.",
        )
    }

    pub fn dialog_unanswered() -> Self {
        Self::forbidden(
            "Not run: the permission request went unanswered; the user may be away. Go on with \
             what needs no permission, and say what is left to do.",
        )
    }

    pub fn dialog_failed(cause: &str) -> Self {
        Self::forbidden(format!(
            "Not run: the permission dialog failed ({}). The user made no decision.",
            text::one_line(cause, 200)
        ))
    }

    fn forbidden(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), forbidden: true }
    }
}
