//! The stack's error, which is JSON-RPC's, and a constructor for each code that ACP uses.
//!
//! Every constructor folds its message into one line of bounded length.

use std::fmt::Display;

use jsonrpsee::types::ErrorCode;

/// A JSON-RPC error object.
pub type Error = jsonrpsee::types::ErrorObjectOwned;

/// The code of [`auth_required`]. Clients open their login screen on it.
pub const AUTH_REQUIRED: i32 = -32000;
const REQUEST_CANCELLED: i32 = -32800;

/// Messages quote what the client sent, which may be megabytes. The cause stands before or after it.
const MAX_MESSAGE_BYTES: usize = 4000;

/// -32700: the frame is not JSON.
pub fn parse_error(message: impl Display) -> Error {
    new(ErrorCode::ParseError.code(), message)
}

/// -32600: the frame is no valid request, or not one that can be taken now.
pub fn invalid_request(message: impl Display) -> Error {
    new(ErrorCode::InvalidRequest.code(), message)
}

/// -32601, naming the method.
pub fn method_not_found(method: &str) -> Error {
    new(ErrorCode::MethodNotFound.code(), format_args!("method not found: {method}"))
}

/// -32602: the params are ill-typed or name something unknown.
pub fn invalid_params(message: impl Display) -> Error {
    new(ErrorCode::InvalidParams.code(), message)
}

/// -32603: the request was fine and the agent failed.
pub fn internal(message: impl Display) -> Error {
    new(ErrorCode::InternalError.code(), message)
}

/// -32000: the user has to log in. Never use it for another failure.
pub fn auth_required(message: impl Display) -> Error {
    new(AUTH_REQUIRED, message)
}

/// -32800: the client cancelled the request.
pub fn request_cancelled() -> Error {
    new(REQUEST_CANCELLED, "request cancelled")
}

/// An error with any code.
pub fn new(code: i32, message: impl Display) -> Error {
    let mut message = message.to_string();
    if message.len() > MAX_MESSAGE_BYTES {
        let end = MAX_MESSAGE_BYTES / 2;
        let cut = message.floor_char_boundary(end)..message.ceil_char_boundary(message.len() - end);
        message.replace_range(cut, "…");
    }
    let lines: Vec<_> =
        message.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    Error::owned(code, lines.join(" "), None::<()>)
}
