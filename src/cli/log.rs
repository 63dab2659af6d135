//! The log: JSON lines in a file that is opened on first use and rotated by size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::auth::Redactor;
use crate::config::Config;
use crate::config::settings::{self, LogLevel};
use crate::sys;

const BACKUPS: u32 = 3;

pub fn start(config: &Config) {
    let level = match config.get(&settings::LOG_LEVEL) {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    let log = Log {
        path: config.get(&settings::LOG_FILE),
        limit: config.get(&settings::LOG_MAX_SIZE),
        file: None,
        redactor: config.redactor.for_log(),
    };
    // Our own events only: a dependency's may quote a header or a body.
    let ours = Targets::new().with_targets([("chatcli", level), ("layers", level)]);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .log_internal_errors(false)
        .with_writer(Mutex::new(log));
    tracing_subscriber::registry().with(ours).with(lines).init();
}

struct Log {
    path: PathBuf,
    limit: u64,
    file: Option<File>,
    redactor: Redactor,
}

impl Log {
    fn open(&self) -> io::Result<File> {
        self.path.parent().map(sys::fs::create_private_dir).transpose()?;
        // By the path, not by our own file: another process may have rotated it already.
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

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let has_room = |file: &File| file.metadata().is_ok_and(|file| file.len() < self.limit);
        let mut file = self.file.take().filter(has_room).map_or_else(|| self.open(), Ok)?;
        file.write_all(self.redactor.redact(&String::from_utf8_lossy(line)).as_bytes())?;
        self.file = Some(file);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
