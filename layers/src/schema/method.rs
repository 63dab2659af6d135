//! The names of the methods that the layers know.

pub const INITIALIZE: &str = "initialize";
pub const NEW_SESSION: &str = "session/new";
pub const LOAD: &str = "session/load";
pub const RESUME: &str = "session/resume";
pub const FORK: &str = "session/fork";
pub const CLOSE: &str = "session/close";
pub const DELETE: &str = "session/delete";
pub const SET_MODE: &str = "session/set_mode";
pub const SET_CONFIG_OPTION: &str = "session/set_config_option";
pub const SET_TITLE: &str = "session/set_title";
pub const AUTH_STATUS: &str = "auth/status";
pub const PROMPT: &str = "session/prompt";
pub const CANCEL: &str = "session/cancel";
pub const CANCEL_REQUEST: &str = "$/cancel_request";
pub const UPDATE: &str = "session/update";
pub const REQUEST_PERMISSION: &str = "session/request_permission";
pub const ELICIT: &str = "elicitation/create";
pub const ELICITATION_COMPLETE: &str = "elicitation/complete";
/// This is an extension of the protocol; see [`SessionLimit`](crate::SessionLimit).
pub const TURN_ENDED: &str = "_session/turn_ended";
