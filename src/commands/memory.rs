//! `/memory` and `/reflect`.

use super::Command;

pub const COMMANDS: &[Command] = &[];
