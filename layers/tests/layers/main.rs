//! The layers together with tower's own, and the remote transports on loopback sockets.
//!
//! `../released` tests each layer alone. Its files never change, so new tests go here.

#![allow(clippy::unwrap_used)]

#[allow(dead_code, reason = "the released tests use the rest")]
#[path = "../released/agent.rs"]
mod agent;
mod forms;
mod remote;
mod session_order;
mod standard;
mod tool;
mod tower_layers;
