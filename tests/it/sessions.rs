//! Saving, loading and compacting sessions.
