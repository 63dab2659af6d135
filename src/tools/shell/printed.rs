//! What a command printed: all of it if that is little, else its ends, with the whole in a file.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::config::Config;
use crate::session::{Session, store};
use crate::sys::{self, process::Capture};

/// Up to this much is handed on whole.
const WHOLE: usize = 64 << 10;
const ENDS: usize = 12_000;
const MAX_FILE: usize = 256 << 20;

pub struct Printed {
    capture: Capture,
    file: Option<PathBuf>,
    /// Why some of the output is nowhere.
    pub lost: Option<String>,
}

impl Default for Printed {
    fn default() -> Self {
        Self { capture: Capture::new(WHOLE), file: None, lost: None }
    }
}

impl Printed {
    pub fn of(output: &str) -> Self {
        let mut printed = Self::default();
        printed.capture.push(output.as_bytes());
        printed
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
            let advice = "For the rest, redirect it to a file and use read_file or search_files";
            text += &format!("\n[Not all output was kept: {cause}. {advice}.]");
        }
        text
    }
}

/// Fills a `Printed`. Its file is completed also if this is dropped, as by Stop.
pub struct Recorder<'a> {
    printed: &'a Mutex<Printed>,
    session: &'a Session,
    /// Not yet handed to the writer.
    waiting: Vec<u8>,
    writer: Option<Writer>,
}

struct Writer {
    pieces: mpsc::Sender<Vec<u8>>,
    done: JoinHandle<io::Result<()>>,
}

impl<'a> Recorder<'a> {
    pub fn new(printed: &'a Mutex<Printed>, session: &'a Session) -> Self {
        *printed.lock() = Printed::default();
        Self { printed, session, waiting: Vec::new(), writer: None }
    }

    pub async fn push(&mut self, bytes: &[u8]) {
        self.printed.lock().capture.push(bytes);
        self.waiting.extend(bytes);
        if self.writer.is_none() && self.waiting.len() > WHOLE {
            let path = store::output_path(self.session);
            self.printed.lock().file = Some(path.clone());
            let (pieces, source) = mpsc::channel(8);
            let config = self.session.config();
            let done = tokio::task::spawn_blocking(move || write(&path, &config, source));
            self.writer = Some(Writer { pieces, done });
        }
        if let Some(writer) = &self.writer {
            // If the writer has given up, `finish` hears why.
            let _ = writer.pieces.send(std::mem::take(&mut self.waiting)).await;
        }
    }

    pub async fn finish(self) {
        let Some(Writer { pieces, done }) = self.writer else { return };
        drop(pieces);
        if let Ok(Err(error)) = done.await {
            self.printed.lock().lost = Some(error.to_string());
        }
    }
}

fn write(path: &Path, config: &Config, mut source: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    path.parent().map_or(Ok(()), sys::fs::create_private_dir)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.create(true).append(true).open(path)?;
    let mut append =
        |bytes: &[u8]| file.write_all(config.redact(&String::from_utf8_lossy(bytes)).as_bytes());
    let (mut waiting, mut written) = (Vec::new(), 0);
    while let Some(piece) = source.blocking_recv() {
        waiting.extend(piece);
        if waiting.len() > WHOLE {
            let end = place_to_cut(&waiting);
            append(waiting.drain(..end).as_slice())?;
            written += end;
        }
        if written > MAX_FILE {
            return Err(io::Error::other("it is over 256 MiB"));
        }
    }
    append(&waiting)
}

/// After the last word, as a secret is masked only in one piece; or else between characters.
fn place_to_cut(bytes: &[u8]) -> usize {
    let starts_a_character = |byte: &u8| byte & 0xc0 != 0x80;
    let after_word = bytes.iter().rposition(u8::is_ascii_whitespace).map(|space| space + 1);
    let between = || bytes.iter().rposition(starts_a_character).filter(|start| *start > 0);
    after_word.or_else(between).unwrap_or(bytes.len())
}

/// Output as a terminal would leave it: no colours, and only the last state of a progress bar.
pub fn plain(output: &str) -> String {
    let (mut text, mut line_start, mut returned) = (String::with_capacity(output.len()), 0, false);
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
            '\r' => returned = true,
            '\n' => {
                text.push('\n');
                (line_start, returned) = (text.len(), false);
            }
            _ if character.is_control() && character != '\t' => {}
            _ => {
                if std::mem::take(&mut returned) {
                    text.truncate(line_start);
                }
                text.push(character);
            }
        }
    }
    text.truncate(text.trim_end().len());
    text
}
