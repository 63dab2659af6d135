//! Tests of the built binary, a module to each area. They share one executable, as linking is slow.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod agent_mode;
mod auth;
mod circles;
mod commands;
mod config;
mod context;
mod editor;
mod edits;
mod joining;
mod knowledge;
mod limits;
mod mcp;
mod outside;
mod plugins;
mod policy;
mod prompts;
mod protocol;
mod providers;
mod quality;
mod remote;
mod secrets;
mod sessions;
mod soak;
mod steps;
mod stress;
mod structure;
mod subagent;
mod templates;
mod tools;
mod turns;
mod undo;
mod waits;
mod web;
