//! The commands that save, load and compact a conversation.

use super::Command;

pub const COMMANDS: &[Command] = &[];
