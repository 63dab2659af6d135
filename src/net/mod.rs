//! The ways out to the network: HTTP clients as the user has set them up, and the browser for logins.

pub mod browser;
pub mod guard;
pub mod http;
mod roots;
