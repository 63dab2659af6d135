//! The updates that only some clients take, and their replay.
