//! What a command printed: all of it if that is little, else its ends, with the whole in a file.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::auth::Redactor;
use crate::config::{Config, settings};
use crate::session::Session;
use crate::session::store;
use crate::sys::{self, process::Capture};
use crate::text::{self, error_lines::ErrorLines};

/// Up to this much is held in memory and handed on whole, unless the limit for results is higher.
const WHOLE: usize = 64 << 10;
const LONGEST_SECRET: usize = 4 << 10;
const MAX_FILE: usize = 256 << 20;

pub struct Printed {
    /// It holds more than is ever shown, so that a secret at a cut is seen whole.
    capture: Capture,
    redactor: Redactor,
    /// Output of up to this many bytes needs no file.
    whole_bytes: usize,
    /// Of more output, the model gets this many bytes from the two ends.
    end_bytes: usize,
    line_ends: usize,
    last_line_is_open: bool,
    /// The `Recorder` sets it once there is too much output to hold.
    file: Option<PathBuf>,
    /// The file's writer fills it, so its lines are masked and numbered as in the file.
    errors: Arc<Mutex<ErrorLines>>,
    /// Why some of the output is neither here nor in the file.
    pub lost: Option<String>,
}

impl Default for Printed {
    fn default() -> Self {
        Self::sized(WHOLE, WHOLE)
    }
}

impl Printed {
    fn sized(whole_bytes: usize, end_bytes: usize) -> Self {
        let capture = Capture::new(whole_bytes.saturating_mul(2));
        Self {
            capture,
            redactor: Redactor::default(),
            whole_bytes,
            end_bytes,
            line_ends: 0,
            last_line_is_open: false,
            file: None,
            errors: Arc::default(),
            lost: None,
        }
    }

    pub fn of(output: &str, session: &Session) -> Self {
        let mut printed = match session.config().get(&settings::RESULT_LIMIT) {
            0 => Self::default(),
            limit => Self::sized(limit.max(WHOLE), limit.min(store::PREVIEW_BYTES)),
        };
        printed.redactor = session.config().redactor.clone();
        printed.push(output.as_bytes());
        printed
    }

    fn push(&mut self, bytes: &[u8]) {
        self.capture.push(bytes);
        self.line_ends += memchr::memchr_iter(b'\n', bytes).count();
        if let Some(last) = bytes.last() {
            self.last_line_is_open = *last != b'\n';
        }
    }

    pub fn total_bytes(&self) -> usize {
        self.capture.total()
    }

    fn is_whole(&self) -> bool {
        self.total_bytes() <= self.whole_bytes
    }

    fn masked(&self) -> Capture {
        self.capture.cleaned(|text| store::masked_lines(&self.redactor, text))
    }

    /// Notes that the output goes to `file`, and gives the errors for its writer to fill.
    fn continue_in(&mut self, file: PathBuf) -> Arc<Mutex<ErrorLines>> {
        self.file = Some(file);
        *self.errors.lock() = ErrorLines::from_line(self.masked().first_cut_line(self.end_bytes));
        self.errors.clone()
    }

    pub fn tail(&self, max: usize) -> String {
        self.masked().tail(max).trim_end().to_owned()
    }

    /// The output as the model gets it.
    pub fn text(&self) -> String {
        let capture = self.masked();
        let size = if self.is_whole() { capture.total() } else { self.end_bytes };
        let lines = self.line_ends + usize::from(self.last_line_is_open);
        let mut text = store::cut_output(&capture, lines, &self.errors.lock(), size);
        text.truncate(text.trim_end().len());
        if let Some(file) = &self.file {
            let next = capture.first_cut_line(size);
            text += &format!("\n[{}]", store::where_to_read_on(file, lines, next));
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
    /// The output that has not been handed to the writer yet.
    waiting: Vec<u8>,
    writer: Option<Writer>,
}

struct Writer {
    pieces: mpsc::Sender<Vec<u8>>,
    done: JoinHandle<io::Result<()>>,
}

impl<'a> Recorder<'a> {
    pub fn new(printed: &'a Mutex<Printed>, session: &'a Session) -> Self {
        *printed.lock() = Printed::of("", session);
        Self { printed, session, waiting: Vec::new(), writer: None }
    }

    pub async fn push(&mut self, bytes: &[u8]) {
        self.printed.lock().push(bytes);
        self.waiting.extend(bytes);
        if self.writer.is_none() && !self.printed.lock().is_whole() {
            let path = store::output_path(self.session);
            let errors = self.printed.lock().continue_in(path.clone());
            let (pieces, source) = mpsc::channel(8);
            let config = self.session.config();
            let done = tokio::task::spawn_blocking(move || write(&path, &config, &errors, source));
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

fn write(
    path: &Path,
    config: &Config,
    errors: &Mutex<ErrorLines>,
    mut source: mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    path.parent().map_or(Ok(()), sys::fs::create_private_dir)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.create(true).append(true).open(path)?;
    let mask =
        |bytes: &[u8]| store::masked_lines(&config.redactor, &String::from_utf8_lossy(bytes));
    let mut append = |masked: &str| {
        errors.lock().push(masked);
        file.write_all(&config.seal.close_piece(masked.as_bytes())?)
    };
    let mut waiting = Vec::new();
    let mut written = 0;
    while let Some(piece) = source.blocking_recv() {
        waiting.extend(piece);
        if waiting.len() > WHOLE {
            let end = place_to_cut(&waiting);
            let ends_a_word = waiting[end - 1].is_ascii_whitespace();
            let masked = mask(waiting.drain(..end).as_slice());
            // A word that goes on may end in the start of a secret, so its end is masked again.
            let again = if ends_a_word { "" } else { text::tail(&masked, LONGEST_SECRET) };
            append(&masked[..masked.len() - again.len()])?;
            waiting.splice(..0, again.bytes());
            written += end;
        }
        if written > MAX_FILE {
            return Err(io::Error::other("it is over 256 MiB"));
        }
    }
    append(&mask(&waiting))
}

/// A secret is masked only if it is in one piece, so the cut falls after the last line, or else
/// the last word. Where there is no space, it falls before a colour code or between characters.
fn place_to_cut(bytes: &[u8]) -> usize {
    let starts_a_character = |byte: &u8| byte & 0xc0 != 0x80;
    let space = || bytes.iter().rposition(u8::is_ascii_whitespace);
    let after_word = memchr::memrchr(b'\n', bytes).or_else(space).map(|end| end + 1);
    let before_code = || memchr::memrchr(0x1b, bytes).filter(|start| *start > bytes.len() / 2);
    let between = || bytes.iter().rposition(starts_a_character).filter(|start| *start > 0);
    after_word.or_else(before_code).or_else(between).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_falls_after_a_word_or_else_between_characters() {
        assert_eq!(place_to_cut(b"key sk-0123"), 4);
        assert_eq!(place_to_cut("aé語".as_bytes()), 3);
    }
}
