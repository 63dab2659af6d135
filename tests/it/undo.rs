//! Checkpoints: undo, redo and rewind.
