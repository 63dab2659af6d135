//! Why a connection to a server, or one request on it, has failed.

use std::error::Error;
use std::time::Duration;

use super::challenge::Challenge;
use crate::text;

/// Why a connection could not be made, or is of no more use. The texts continue a sentence that
/// begins with the server's name.
#[derive(Clone, Debug)]
pub enum ConnectionFailure {
    /// The server refused a request, with this challenge if it sent one.
    NeedsLogin(Option<Challenge>),
    /// Another try may work.
    Temporary(String),
    /// Only a change of the server's entry helps.
    Permanent(String),
}

impl ConnectionFailure {
    pub fn closed() -> Self {
        Self::Temporary("the connection closed".into())
    }
}

/// Why one request has no result.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("it needs a login")]
    NeedsLogin,
    #[error("{0} (error -32601)")]
    UnknownMethod(String),
    #[error("it timed out after {} (`timeout`)", text::spoken(*.0))]
    TimedOut(Duration),
    #[error("it asked for more input {0} times, and still gave no result")]
    TooManyRounds(usize),
    #[error("it wants `{0}`, which this client does not offer")]
    UnsupportedInput(String),
    /// The server or the transport gave this cause.
    #[error("{0}")]
    Failed(String),
}

/// An error and its causes on one line, each said once.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let mut causes = Vec::<String>::new();
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        // The SDK's prefix says nothing to a user.
        let cause = cause.to_string().replace("Io error: ", "");
        if !causes.iter().any(|earlier| earlier.contains(&cause)) {
            causes.push(cause);
        }
    }
    causes.join(": ")
}
