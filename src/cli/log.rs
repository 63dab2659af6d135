//! The log, which is JSON lines in a file that is opened on first use and rotated by size.
//!
//! The file may be on a slow mount, and a stalled write must not hold up a Stop. So events are only
//! queued where they happen, and a thread of the log's own writes them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::auth::Redactor;
use crate::config::Config;
use crate::config::settings::{self, LogLevel};
use crate::sys;

const BACKUPS: u32 = 3;
/// While the file takes nothing, this many bytes of lines wait for it. Later ones are only counted.
const MAX_QUEUED_BYTES: u64 = 16 << 20;
/// After a write, the writer rests this long. Lines that come meanwhile then need not wake it.
const REST: Duration = Duration::from_millis(10);
/// The process waits this long at its exit for the file to take the last lines.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1);

/// Sends our events to the log from now on. Call [`LogQueue::finish`] before the process exits.
pub fn start(config: &Config) -> Arc<LogQueue> {
    let level = match config.get(&settings::LOG_LEVEL) {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    let file = LogFile {
        path: config.get(&settings::LOG_FILE),
        limit: config.get(&settings::LOG_MAX_SIZE),
        redactor: config.redactor.for_log(),
    };
    let queue = Arc::new(LogQueue { file, writer: OnceLock::new(), backlog: Arc::default() });
    // A dependency's events may quote a header or a body, so only our own are logged.
    let ours = Targets::new().with_targets([("chatcli", level), ("layers", level)]);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .log_internal_errors(false)
        .with_writer(queue.clone());
    tracing_subscriber::registry().with(ours).with(lines).init();
    queue
}

/// Takes the log's lines on any thread, without ever blocking.
pub struct LogQueue {
    file: LogFile,
    /// The first line starts the writing thread and sets this, so a process that logs nothing has
    /// no such thread.
    writer: OnceLock<Writer>,
    backlog: Arc<Backlog>,
}

struct Writer {
    jobs: Sender<Job>,
    /// If no thread can be had, the log is lost, as it is when its file cannot be opened.
    thread: Option<JoinHandle<()>>,
}

enum Job {
    Write(Vec<u8>),
    /// The writer answers on this channel once it has dealt with every earlier job.
    Confirm(Sender<()>),
}

#[derive(Default)]
struct Backlog {
    /// The queue adds each line's length, and the writer takes it off again.
    queued_bytes: AtomicU64,
    /// The queue counts the lines for which it has no room, and the writer reports and clears that.
    dropped_lines: AtomicU64,
}

impl LogQueue {
    /// Waits until every line so far has been written, unless the file has stalled.
    pub fn finish(&self) {
        let Some(Writer { jobs, thread: Some(writer) }) = self.writer.get() else { return };
        let (confirm, confirmed) = mpsc::channel();
        _ = jobs.send(Job::Confirm(confirm));
        writer.thread().unpark();
        _ = confirmed.recv_timeout(FINISH_TIMEOUT);
    }

    fn start_writer(&self) -> Writer {
        let (sender, jobs) = mpsc::channel();
        let file = self.file.clone();
        let backlog = self.backlog.clone();
        let thread = thread::Builder::new().name("log".into());
        Writer { jobs: sender, thread: thread.spawn(move || file.serve(jobs, &backlog)).ok() }
    }
}

/// The subscriber hands over each event as one whole line.
impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.backlog.queued_bytes.load(Relaxed) > MAX_QUEUED_BYTES {
            self.backlog.dropped_lines.fetch_add(1, Relaxed);
        } else {
            self.backlog.queued_bytes.fetch_add(line.len() as u64, Relaxed);
            _ = self
                .writer
                .get_or_init(|| self.start_writer())
                .jobs
                .send(Job::Write(line.to_vec()));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
struct LogFile {
    path: PathBuf,
    /// The file is rotated once it has this many bytes.
    limit: u64,
    redactor: Redactor,
}

impl LogFile {
    /// Does the queue's jobs for the life of the process. A line that cannot be written is lost, since
    /// there is nowhere to report that.
    fn serve(&self, jobs: Receiver<Job>, backlog: &Backlog) {
        let mut open_file = None;
        while let Ok(first) = jobs.recv() {
            for job in std::iter::once(first).chain(jobs.try_iter()) {
                match job {
                    Job::Write(line) => open_file = self.write_line(open_file, &line, backlog),
                    Job::Confirm(confirm) => _ = confirm.send(()),
                }
            }
            thread::park_timeout(REST);
        }
    }

    /// Writes a line from the queue, and then word of any that it had no room for.
    fn write_line(&self, open_file: Option<File>, line: &[u8], backlog: &Backlog) -> Option<File> {
        let open_file = self.append(open_file, &String::from_utf8_lossy(line)).ok();
        backlog.queued_bytes.fetch_sub(line.len() as u64, Relaxed);
        match backlog.dropped_lines.swap(0, Relaxed) {
            0 => open_file,
            dropped => self.append(open_file, &gap_line(dropped)).ok(),
        }
    }

    /// Writes a line to `open_file`, or to a new one if that is full, and gives the file back.
    fn append(&self, open_file: Option<File>, line: &str) -> io::Result<File> {
        let mut file = match open_file {
            Some(file) if file.metadata()?.len() < self.limit => file,
            _ => self.rotate_and_open()?,
        };
        file.write_all(self.redactor.redact(line).as_bytes())?;
        Ok(file)
    }

    fn rotate_and_open(&self) -> io::Result<File> {
        self.path.parent().map(sys::fs::create_private_dir).transpose()?;
        // Another process may have rotated the file already, so the size is asked of the path.
        if fs::metadata(&self.path).is_ok_and(|file| file.is_file() && file.len() >= self.limit) {
            let backup = |number: u32| self.path.with_added_extension(number.to_string());
            for number in (1..BACKUPS).rev() {
                sys::fs::optional(fs::rename(backup(number), backup(number + 1)))?;
            }
            fs::rename(&self.path, backup(1))?;
        }
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.create(true).append(true).open(&self.path)
    }
}

/// Makes the line that stands for those for which the queue had no room.
fn gap_line(dropped: u64) -> String {
    #[derive(Serialize)]
    struct Gap {
        level: &'static str,
        message: &'static str,
        dropped: u64,
    }
    let gap = Gap { level: "WARN", message: "the log file was too slow for some lines", dropped };
    serde_json::to_string(&gap).unwrap_or_default() + "\n"
}
