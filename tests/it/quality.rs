//! The agent's work on whole tasks.
