//! The stack's error, which is JSON-RPC's, and a constructor for each code that ACP uses.
//!
//! Every constructor folds its message into one line of bounded length.

use std::fmt::Display;

use jsonrpsee::types::ErrorCode;
use serde::Serialize;
use tower::{BoxError, load_shed::error::Overloaded, timeout::error::Elapsed};

/// A JSON-RPC error object.
pub type Error = jsonrpsee::types::ErrorObjectOwned;

/// The code of [`auth_required`]. Clients open their login screen on it.
pub const AUTH_REQUIRED: i32 = -32000;
/// The code of [`unknown_session`]. Clients start a new session on it.
pub const RESOURCE_NOT_FOUND: i32 = -32002;
const REQUEST_CANCELLED: i32 = -32800;

/// A message may quote megabytes that the client sent. The cause stands before or after the quote,
/// so a longer message loses its middle.
const MAX_MESSAGE_BYTES: usize = 4000;

/// Makes error -32700, which says that the frame is not JSON.
pub fn parse_error(message: impl Display) -> Error {
    new(ErrorCode::ParseError.code(), message)
}

/// Makes error -32600, which says that the frame is no valid request, or not one that can be taken now.
pub fn invalid_request(message: impl Display) -> Error {
    new(ErrorCode::InvalidRequest.code(), message)
}

/// Makes error -32601, which names a method that the agent lacks.
pub fn method_not_found(method: &str) -> Error {
    new(ErrorCode::MethodNotFound.code(), format_args!("method not found: {method}"))
}

/// Makes error -32602, which says that the params are ill-typed or name something unknown.
pub fn invalid_params(message: impl Display) -> Error {
    new(ErrorCode::InvalidParams.code(), message)
}

/// Makes error -32603, which says that the request was fine and the agent failed.
pub fn internal(message: impl Display) -> Error {
    new(ErrorCode::InternalError.code(), message)
}

/// Makes error -32000, which says that the user has to log in. Use it for no other failure.
pub fn auth_required(message: impl Display) -> Error {
    new(AUTH_REQUIRED, message)
}

/// Makes error -32800, which says that the client cancelled the request.
pub fn request_cancelled() -> Error {
    new(REQUEST_CANCELLED, "request cancelled")
}

/// Makes error -32002, which says that there is no such session. Its data holds the `sessionId`.
pub fn unknown_session(session_id: &str) -> Error {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Data<'a> {
        session_id: &'a str,
    }
    let message = one_line(format_args!(
        "unknown session {session_id}; open one with session/new or session/load"
    ));
    let data = (session_id.len() <= MAX_MESSAGE_BYTES).then_some(Data { session_id });
    Error::owned(RESOURCE_NOT_FOUND, message, data)
}

/// Makes the error -32600 with which a stack that is not ready refuses a request.
pub fn overloaded() -> Error {
    invalid_request("too many requests in progress; wait for a response and try again")
}

/// Maps the boxed error of tower's `LoadShed`, `Timeout` and the like to the stack's own. An error
/// from the layers below them comes out unchanged.
///
/// ```
/// # use std::time::Duration;
/// # use layers::{Router, StandardStack, error, reexports::tower::ServiceBuilder};
/// let limits = ServiceBuilder::new()
///     .map_err(error::from_tower)
///     .load_shed()
///     .concurrency_limit(8)
///     .timeout(Duration::from_secs(3600));
/// let stack = |peer| StandardStack::default().build_with(peer, limits, Router::new(()));
/// ```
pub fn from_tower(error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => *error,
        Err(error) if error.is::<Overloaded>() => overloaded(),
        Err(error) if error.is::<Elapsed>() => internal("the request took too long and was ended"),
        Err(error) => internal(error),
    }
}

/// Makes an error with any code.
pub fn new(code: i32, message: impl Display) -> Error {
    Error::owned(code, one_line(message), None::<()>)
}

fn one_line(message: impl Display) -> String {
    let mut message = message.to_string();
    if message.len() > MAX_MESSAGE_BYTES {
        let end = MAX_MESSAGE_BYTES / 2;
        let cut = message.floor_char_boundary(end)..message.ceil_char_boundary(message.len() - end);
        message.replace_range(cut, "…");
    }
    let lines: Vec<_> =
        message.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_becomes_one_line() {
        assert_eq!(internal("first\r\n\n  second \n").message(), "first second");
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let error = internal(format_args!("cause {} fix", "é".repeat(10_000)));
        let message = error.message();
        assert!(message.starts_with("cause é") && message.ends_with("é fix"));
        assert!(message.len() <= MAX_MESSAGE_BYTES + "…".len());
    }
}
