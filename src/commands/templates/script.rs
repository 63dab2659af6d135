//! Finds the shell commands in a template's body.

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// A line of a code block.
    Code(&'a str),
    /// A command that was written as `!command` on a line of its own.
    Line(&'a str),
    /// A command that was written as `!{command}` or ``!`command` ``.
    Inline(&'a str),
}

impl<'a> Piece<'a> {
    /// The piece as it stands in the template, without the marks around a command.
    pub fn source(&self) -> &'a str {
        let (Self::Text(source) | Self::Code(source) | Self::Line(source) | Self::Inline(source)) =
            self;
        source
    }
}

/// Splits a body into text and commands. Nothing inside a code fence is a command.
pub fn pieces(body: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut fence = None;
    for line in body.split_inclusive('\n') {
        let trimmed = line.trim();
        let command = trimmed
            .strip_prefix('!')
            .filter(|rest| !rest.is_empty() && !rest.starts_with(['[', '{', '`', '!']));
        if let Some(opening) = fence {
            // A fence with a language after it opens an example inside the block, and closes nothing.
            if trimmed.starts_with(opening) && opening_fence(trimmed) == Some(trimmed) {
                fence = None;
            }
            pieces.push(Piece::Code(line));
        } else if let Some(opening) = opening_fence(trimmed) {
            fence = Some(opening);
            pieces.push(Piece::Text(line));
        } else if let Some(command) = command {
            pieces.push(Piece::Line(command.trim()));
            pieces.push(Piece::Text("\n"));
        } else {
            split_inline(line, &mut pieces);
        }
    }
    pieces
}

fn opening_fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    line.get(..line.len() - line.trim_start_matches(mark).len()).filter(|run| run.len() >= 3)
}

fn split_inline<'a>(line: &'a str, pieces: &mut Vec<Piece<'a>>) {
    let mut done = 0;
    let mut in_code = false;
    for (at, mark) in line.match_indices(['!', '`']) {
        let rest = &line[at + 1..];
        let length = match rest.bytes().next() {
            _ if at < done => continue,
            _ if mark == "`" => {
                in_code = !in_code;
                continue;
            }
            // The `!` that ends a code span, as in `println!`, starts no command.
            Some(b'`') if !in_code => rest[1..].find('`'),
            Some(b'{') => closing_brace(&rest[1..]),
            _ => continue,
        };
        let Some(length) = length else { break };
        let command = rest[1..=length].trim();
        if !command.is_empty() {
            pieces.extend([Piece::Text(&line[done..at]), Piece::Inline(command)]);
            done = at + length + 3;
        }
    }
    pieces.push(Piece::Text(&line[done..]));
}

/// Braces nest, so that a command can hold `{{args}}`.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1_usize;
    text.bytes().position(|byte| {
        depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(body: &str) -> Vec<Piece<'_>> {
        pieces(body)
            .into_iter()
            .filter(|piece| !matches!(piece, Piece::Text(_) | Piece::Code(_)))
            .collect()
    }

    #[test]
    fn commands_are_found_in_each_spelling() {
        let expected = [Piece::Line("ls"), Piece::Inline("pwd"), Piece::Inline("echo {{args}}")];
        assert_eq!(commands("!ls\nIn !`pwd`: !{echo {{args}}}"), expected);
    }

    #[test]
    fn images_macros_and_fences_are_text() {
        assert_eq!(
            commands(
                "![logo](a.png)\nUse `println!` or `dbg!`\n!! NOTE !!\n```md\n```sh\n!ls\n```\n"
            ),
            []
        );
    }
}
