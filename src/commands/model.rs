//! The commands that choose a model and show its cost.

use super::Command;

pub const COMMANDS: &[Command] = &[];
