//! Tool output that is too big for the model, kept in files that it can read on in.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::directory::files_in;
use crate::auth::Redactor;
use crate::config::{Config, settings};
use crate::session::live::{Process, Session};
use crate::sys::{self, Part, process::Capture};
use crate::text::error_lines::ErrorLines;
use crate::text::terminal::plain_lines;

const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// What is kept when a new output begins. With the largest output, of 256 MiB, that makes 1 GiB.
const KEPT_BYTES: u64 = 768 << 20;
/// How many bytes of a long result's two ends the model gets in its place.
pub const PREVIEW_BYTES: usize = 6_000;
const PLAIN_EXTENSION: &str = "txt";
/// Such a file is made of sealed pieces, which only `read_file` can open.
const SEALED_EXTENSION: &str = "sealed";

/// Whether a pruning of the folder is waiting to begin.
#[derive(Default)]
struct IsPruningQueued(AtomicBool);

impl Part for IsPruningQueued {
    type Scope = Process;
}

/// The folder in which big tool output is kept. It may not exist yet.
pub fn output_dir(config: &Config) -> PathBuf {
    config.dir().join("tool-output")
}

/// A fresh name in `output_dir`, for which room is made in the background. The file goes when its
/// session is deleted, after a week, or when newer output needs its room.
pub fn output_path(session: &Session) -> PathBuf {
    let config = session.config();
    let extension = if config.seal.is_on() { SEALED_EXTENSION } else { PLAIN_EXTENSION };
    let name = format!("{}.{:08x}.{extension}", session.id, fastrand::u32(..));
    let path = output_dir(&config).join(name);
    let is_queued = session.process.parts.get::<IsPruningQueued>();
    if !is_queued.0.swap(true, Ordering::AcqRel) {
        session.process.tasks.spawn_blocking(move || {
            is_queued.0.store(false, Ordering::Release);
            prune(&config);
        });
    }
    path
}

/// Moves a tool result that is too big for the model to a file. What is returned has the result's
/// two ends, and tells the model how to read the rest.
pub async fn fit_result(session: &Arc<Session>, text: String) -> String {
    let limit = session.config().get(&settings::RESULT_LIMIT);
    if limit == 0 || text.len() <= limit {
        return text;
    }
    let path = output_path(session);
    let config = session.config();
    sys::blocking(move || {
        let preview = PREVIEW_BYTES.min(limit);
        let mut capture = Capture::new(preview);
        capture.push(text.as_bytes());
        let lines = text.lines().count();
        let next = capture.first_cut_line(preview);
        let mut errors = ErrorLines::from_line(next);
        errors.push(&masked_lines(&config.redactor, &text));
        let piece = config.seal.close_piece(text.as_bytes());
        let advice = match piece.and_then(|piece| sys::fs::write_private(&path, &piece)) {
            Ok(()) => where_to_read_on(&path, lines, next),
            Err(error) => format!("The rest could not be kept ({error}); ask for less"),
        };
        format!("{}\n[{advice}]", cut_output(&capture, lines, &errors, preview))
    })
    .await
}

/// Output as it must be before any cut, which would leave a part of a secret that nothing can find.
/// The colours go first, since they too can divide a secret.
pub fn masked_lines(redactor: &Redactor, output: &str) -> String {
    redactor.redact(&plain_lines(output)).into_owned()
}

/// The one rule by which an output of `lines` lines is cut to `max` bytes: its two ends, and the
/// first errors between them, since a run's first failure is seldom at either end.
pub fn cut_output(capture: &Capture, lines: usize, errors: &ErrorLines, max: usize) -> String {
    let mut inset = String::new();
    // The inset takes its room from the last end, which may push another error out of that end.
    loop {
        let first_of_end = lines.saturating_sub(capture.last_end(&inset, max).lines().count()) + 1;
        let errors = errors.numbered(first_of_end, max / 4);
        if errors.is_empty() {
            return capture.ends(max);
        }
        let next = format!("[The first lines there that look like errors:]\n{errors}[The end:]\n");
        if next.len() <= inset.len() {
            return capture.ends_around(&next, max);
        }
        inset = next;
    }
}

/// Tells the model where the whole of an output of `lines` lines is, which was cut at line `next`.
pub fn where_to_read_on(file: &Path, lines: usize, next: usize) -> String {
    let otherwise =
        if is_sealed(file) { "; no other tool can open it" } else { ", or search_files" };
    let file = file.display();
    format!("All {lines} lines are in {file} (read_file with start={next}{otherwise})")
}

fn is_sealed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == SEALED_EXTENSION)
}

/// Whether a resolved path is that of an output which needs `open_sealed_output`. This blocks.
pub fn is_sealed_output(session: &Session, path: &Path) -> bool {
    is_sealed(path) && path.starts_with(session.workspace().resolve(output_dir(&session.config())))
}

/// Gives the whole text of a sealed output. This blocks.
pub fn open_sealed_output(config: &Config, path: &Path) -> io::Result<Vec<u8>> {
    let file = sys::fs::read(path, KEPT_BYTES)?;
    let mut text = Vec::new();
    for piece in config.seal.open_pieces(&file) {
        text.extend(piece?);
    }
    Ok(text)
}

/// Removes the files that have expired, and the oldest output beyond the total. This blocks.
pub(super) fn prune(config: &Config) {
    let mut total = 0_u64;
    for file in files_in(&output_dir(config)) {
        // Other files here, such as what `/redo` needs, cannot be had again by running a tool.
        let is_output = file.name.ends_with(PLAIN_EXTENSION) || is_sealed(&file.path);
        if is_output {
            total = total.saturating_add(file.stamp.bytes);
        }
        if file.stamp.age() > LIFETIME || (is_output && total > KEPT_BYTES) {
            file.discard();
        }
    }
}

/// Removes the files of one session, which are named `<id>.<anything>.<extension>`. This blocks.
pub(super) fn remove_all(config: &Config, id: &str) {
    for file in files_in(&output_dir(config)) {
        if file.name.rsplitn(3, '.').nth(2) == Some(id) {
            file.discard();
        }
    }
}
