//! A fuzzer's way into templates.

use super::arguments::Arguments;
use super::script::{self, Piece};
use super::template::Template;

/// Expands a template's file with the arguments that follow a NUL. No command is run.
pub fn template(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (file, typed) = input.split_once('\0').unwrap_or((&input, "one 'two words' KEY=$(x)"));
    for template in [Template::markdown(file), Template::toml(file)].into_iter().flatten() {
        let mut arguments = Arguments::parse(typed);
        for piece in script::pieces(&template.body) {
            match piece {
                Piece::Text(text) | Piece::Code(text) => drop(arguments.fill_text(text)),
                Piece::Inline(command) | Piece::Line(command) => {
                    drop(arguments.fill_command(command))
                }
            }
        }
    }
}
