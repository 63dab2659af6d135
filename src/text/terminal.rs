//! Turns what a program printed for a terminal into the text that the terminal would show.

/// Removes colours and control codes, and keeps only the last state of a progress bar.
pub fn plain(output: &str) -> String {
    let mut text = String::with_capacity(output.len());
    let mut line_start = 0;
    let mut overwrites_line = false;
    let mut characters = output.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' => match characters.next() {
                Some('[') => _ = characters.find(|c| ('@'..='~').contains(c)),
                Some(']') => {
                    let end = characters.find(|c| matches!(c, '\x07' | '\x1b' | '\n'));
                    characters.next_if(|c| end == Some('\x1b') && *c == '\\');
                }
                Some('(' | ')') => _ = characters.next(),
                _ => {}
            },
            '\r' => overwrites_line = true,
            '\n' => {
                text.push('\n');
                line_start = text.len();
                overwrites_line = false;
            }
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
    text.truncate(text.trim_end().len());
    text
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
