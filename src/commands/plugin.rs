//! `/plugin`.

use super::Command;

pub const COMMANDS: &[Command] = &[];
