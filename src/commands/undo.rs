//! `/undo`, `/redo`, `/rewind` and `/diff`.

use super::Command;

pub const COMMANDS: &[Command] = &[];
