//! Each layer alone under the codec, and then all together, on a paused clock.

#![allow(clippy::unwrap_used)]

mod agent;
mod cancellation;
mod codec;
mod connection;
mod link;
mod observing;
mod permission;
mod remote;
mod run_lock;
mod session_limit;
mod tool;
