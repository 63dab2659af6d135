//! The agent as a server, and the bridge to it.
