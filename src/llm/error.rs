//! Why a model could not be called, sorted by what the caller can do about it.

/// Each message is one line with the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No provider is configured, or its key was refused.
    #[error("{0}")]
    Credentials(String),
    /// The request does not fit in the model's window.
    #[error("{0}")]
    Overflow(String),
    /// The provider refused the request, and something in the history may be the reason. A refusal
    /// of a parameter, a schema or the model's own bad call is never of this kind.
    #[error("{cause}. {fix}.")]
    Rejected {
        cause: String,
        fix: String,
        /// The images are too many or too large together, and no one of them is bad.
        images_overflow: bool,
    },
    /// No change to the history can help.
    #[error("{0}")]
    Other(String),
}
