//! Memory, skills and attached contexts.
