//! Hooks, in the original's format and in Claude Code's.
