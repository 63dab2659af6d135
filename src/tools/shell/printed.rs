//! What a command printed: all of it if that is little, else its ends, with the whole in a file.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::session::{Session, store};
use crate::sys::{self, process::Capture};
use crate::tools::Screen;

/// Up to this much is handed on whole.
const WHOLE: usize = 64 << 10;
const ENDS: usize = 12_000;
const MAX_FILE: usize = 256 << 20;

pub struct Printed {
    capture: Capture,
    /// Not yet in the file.
    waiting: Vec<u8>,
    file: Option<PathBuf>,
    written: usize,
    /// Why some of the output is nowhere.
    lost: Option<String>,
}

impl Default for Printed {
    fn default() -> Self {
        Self { capture: Capture::new(WHOLE), waiting: vec![], file: None, written: 0, lost: None }
    }
}

impl Printed {
    pub fn from_screen(screen: &Screen) -> Self {
        let mut printed = Self::default();
        printed.capture.push(screen.text.trim_end().as_bytes());
        printed.lost = (screen.truncated || printed.capture.total() > WHOLE)
            .then(|| "the editor's terminal keeps only the end".into());
        printed
    }

    pub async fn push(this: &Mutex<Self>, session: &Session, bytes: &[u8]) {
        let lines = {
            let mut this = this.lock();
            this.capture.push(bytes);
            if this.lost.is_some() {
                return;
            }
            this.waiting.extend(bytes);
            let batch = if this.file.is_some() { 8 * WHOLE } else { WHOLE };
            if this.waiting.len() <= batch {
                return;
            }
            // A secret is masked only if it is written in one piece.
            let end = this.waiting.iter().rposition(u8::is_ascii_whitespace);
            let end = end.map_or(this.waiting.len(), |end| end + 1);
            let rest = this.waiting.split_off(end);
            std::mem::replace(&mut this.waiting, rest)
        };
        Self::write(this, session, lines).await;
    }

    /// After the last `push`.
    pub async fn flush(this: &Mutex<Self>, session: &Session) {
        let rest = std::mem::take(&mut this.lock().waiting);
        if this.lock().file.is_some() {
            Self::write(this, session, rest).await;
        }
    }

    async fn write(this: &Mutex<Self>, session: &Session, bytes: Vec<u8>) {
        let path = this.lock().file.get_or_insert_with(|| store::output_path(session)).clone();
        let (config, length) = (session.config(), bytes.len());
        let written =
            sys::blocking(move || append(&path, &config.redact(&String::from_utf8_lossy(&bytes))));
        let written = written.await;
        let mut this = this.lock();
        this.written += length;
        match written {
            Err(error) => (this.file, this.lost) = (None, Some(error.to_string())),
            Ok(()) if this.written > MAX_FILE => this.lost = Some("it is over 256 MiB".into()),
            Ok(()) => {}
        }
    }

    pub fn tail(&self, max: usize) -> String {
        plain(&self.capture.tail(max))
    }

    /// For the model.
    pub fn text(&self) -> String {
        let whole = self.capture.total() <= WHOLE;
        let mut text = plain(&self.capture.ends(if whole { WHOLE } else { ENDS }));
        if let Some(file) = &self.file {
            text += &format!("\n[The output is in {} (read_file or search_files)]", file.display());
        }
        if let Some(cause) = &self.lost {
            text += &format!("\n[Not all output was kept: {cause}. Redirect it to a file.]");
        }
        text
    }
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), sys::fs::create_private_dir)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)?.write_all(text.as_bytes())
}

/// Output as a terminal would leave it: no colours, and only the last state of a progress bar.
pub fn plain(output: &str) -> String {
    let (mut text, mut line_start) = (String::with_capacity(output.len()), 0);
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
            '\r' if characters.peek().is_some_and(|next| !next.is_control()) => {
                text.truncate(line_start);
            }
            '\r' if characters.peek() == Some(&'\x1b') => text.truncate(line_start),
            '\n' => {
                text.push('\n');
                line_start = text.len();
            }
            _ if character.is_control() && character != '\t' => {}
            _ => text.push(character),
        }
    }
    text.truncate(text.trim_end().len());
    text
}
