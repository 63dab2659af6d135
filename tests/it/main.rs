//! Tests of the built binary, a module to each area. They share one executable, as linking is slow.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod agent_mode;
mod agents;
mod auth;
mod circles;
mod commands;
mod config;
mod context;
mod editor;
mod edits;
mod home;
mod hooks;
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
mod screens;
mod scripting;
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
mod updates;
mod waits;
mod web;
