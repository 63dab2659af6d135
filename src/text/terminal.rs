//! Turns what a program printed for a terminal into the text that the terminal would show.

/// Like `plain_lines`, without the white space at the end.
pub fn plain(output: &str) -> String {
    let mut text = plain_lines(output);
    text.truncate(text.trim_end().len());
    text
}

/// Removes colours and control codes, and keeps only the last state of a progress bar. Every line
/// keeps its number.
pub fn plain_lines(output: &str) -> String {
    let mut text = String::with_capacity(output.len());
    for line in output.split_inclusive('\n') {
        let content = line.trim_end_matches('\n');
        if content.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
            text += content;
        } else {
            push_plain(content, &mut text);
        }
        text += &line[content.len()..];
    }
    text
}

fn push_plain(line: &str, text: &mut String) {
    let line_start = text.len();
    let mut overwrites_line = false;
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' => match characters.next() {
                Some('[') => _ = characters.find(|c| ('@'..='~').contains(c)),
                Some(']') => {
                    let end = characters.find(|c| matches!(c, '\x07' | '\x1b'));
                    characters.next_if(|c| end == Some('\x1b') && *c == '\\');
                }
                Some('(' | ')') => _ = characters.next(),
                _ => {}
            },
            '\r' => overwrites_line = true,
            _ if character.is_control() && character != '\t' => {}
            _ => {
                if overwrites_line {
                    text.truncate(line_start);
                    overwrites_line = false;
                }
                text.push(character);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_on_the_screen_is_kept() {
        assert_eq!(plain("1%\r\x1b[32m100%\x1b[0m\r\nok\n"), "100%\nok");
        assert_eq!(plain("\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\ta\x08"), "link\ta");
    }
}
