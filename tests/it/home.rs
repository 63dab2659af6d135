//! The user's shell, the state directory and sealed sessions.
