//! The tool itself, which tells the kinds of file apart and reads each in its own way.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::page::{self, Page, Wanted};
use crate::session::{CallKind, Session, store};
use crate::sys;
use crate::tools::arguments::positive;
use crate::tools::files::document::{self, Document, OnDisk};
use crate::tools::files::seen::SeenFiles;
use crate::tools::files::{Target, encoding, page_size, still_resolved};
use crate::tools::{Access, BuiltIn, ToolInfo, image, notebook, pdf};
use crate::turn::{Output, Permit, PreparedCall, Turn};

/// Paging a text of this many bytes takes less time than handing it to another thread.
const SHORT_TEXT: usize = 16 << 10;
/// This much of a file tells its format.
const TELLING_BYTES: usize = 8 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(alias = "path", alias = "file_path", alias = "notebook_path")]
    file: String,
    #[serde(alias = "offset", alias = "start_line")]
    #[schemars(description = "First line, from 1")]
    start: Option<i64>,
    #[serde(alias = "end_line")]
    #[schemars(description = "Last line")]
    end: Option<i64>,
    /// Claude Code and Codex give the number of lines in place of the last one.
    #[schemars(skip)]
    limit: Option<i64>,
    /// Claude Code names the pages of a PDF, as `3` or `3-5`.
    #[schemars(skip)]
    pages: Option<String>,
}

pub struct ReadFile;

impl BuiltIn for ReadFile {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "read_file",
        description: "Read a text file, notebook or PDF, with line numbers, or an image.",
        aliases: &["Read", "NotebookRead", "view_image"],
        in_agent_files: &["read_many_files"],
        original_names: &["read", "coder"],
        subject: "@coder read",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve(session, &arguments.file)?;
        let wanted = arguments.wanted()?;
        let pages = arguments.pages().map(page_numbers).transpose()?;
        let path = target.path.clone();
        let action = Self::INFO.action().reads("file", path.clone()).automatic();
        let title = format!("Reading: {}", target.name);
        let line = positive(arguments.start).and_then(|line| line.try_into().ok());
        let work = move |permit: Permit| {
            Reading { turn: permit.turn, target: target.clone(), wanted, pages }.run()
        };
        Ok(PreparedCall::new(title, CallKind::Read, action, work).at(&path, line))
    }

    fn uses(arguments: &Arguments, name: &str) -> bool {
        name != "pages" || arguments.pages().is_some()
    }
}

/// Reads `3` or `3-5` as the first and the last page.
fn page_numbers(written: &str) -> Result<(usize, usize), String> {
    let (first, last) = written.split_once('-').unwrap_or((written, written));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok((first, last)),
        _ => Err("Invalid arguments: write `pages` as 3 or 3-5.".into()),
    }
}

impl Arguments {
    /// Pages count only for a PDF, and only if no lines are named.
    fn pages(&self) -> Option<&str> {
        let names_lines =
            [self.start, self.end, self.limit].into_iter().any(|line| positive(line).is_some());
        let applies = self.file.to_lowercase().ends_with(".pdf") && !names_lines;
        self.pages.as_deref().filter(|pages| applies && !pages.is_empty())
    }

    fn wanted(&self) -> Result<Wanted, String> {
        // Models write -1 for "no start", and other negative numbers for the end of a file.
        if let Some(start @ ..-1) = self.start {
            return Ok(Wanted::Last(start.unsigned_abs().try_into().unwrap_or(usize::MAX)));
        }
        let first = positive(self.start).unwrap_or(1);
        let by_limit = positive(self.limit).map(|limit| first.saturating_add(limit - 1));
        let last = positive(self.end).into_iter().chain(by_limit).min().unwrap_or(usize::MAX);
        if last < first {
            return Err("Invalid arguments: `end` is before `start`.".into());
        }
        Ok(Wanted::Between(first, last))
    }
}

enum Format {
    Image,
    Pdf,
    /// Text that is too large to hold in memory, and so is read from the disk as a stream.
    HugeText,
    /// A tool's saved output, which is encrypted as the conversation is.
    SealedOutput,
    /// Text that the editor may have a newer version of.
    Document(OnDisk),
}

#[derive(Clone)]
struct Reading {
    turn: Turn,
    target: Target,
    wanted: Wanted,
    /// The first and the last page of a PDF, which then stand in for `wanted`.
    pages: Option<(usize, usize)>,
}

impl Reading {
    async fn run(self) -> Result<Output, String> {
        let text = match self.off_thread(Self::format).await? {
            Format::Image => return self.image().await,
            Format::Pdf => self.off_thread(Self::pdf).await?,
            Format::HugeText => self.off_thread(Self::huge_text).await?,
            Format::SealedOutput => self.off_thread(Self::sealed_output).await?,
            Format::Document(on_disk) => {
                let document = Document::with_buffer(&self.turn, &self.target, on_disk).await;
                if document.text.as_ref().is_none_or(|text| text.len() <= SHORT_TEXT) {
                    self.document(&document)?
                } else {
                    self.off_thread(move |reading| reading.document(&document)).await?
                }
            }
        };
        Ok(text.into())
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        step: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let reading = self.clone();
        sys::blocking(move || step(&reading)).await
    }

    fn format(&self) -> Result<Format, String> {
        let path = &self.target.path;
        still_resolved(&self.turn.session.workspace(), path)?;
        if store::is_sealed_output(&self.turn.session, path) {
            return Ok(Format::SealedOutput);
        }
        let document = || document::text_on_disk(&self.target).map(Format::Document);
        // Opening a pipe would wait for a writer.
        let size = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        let Some(size) = size else { return document() };
        let mut start = Vec::with_capacity(TELLING_BYTES);
        let read_start = |file: File| file.take(TELLING_BYTES as u64).read_to_end(&mut start);
        if File::open(path).and_then(read_start).is_err() {
            return document();
        }
        let is_binary = encoding::is_binary(&start);
        Ok(if pdf::is_pdf(&start) {
            Format::Pdf
        } else if is_binary && image::is_image(&start) {
            Format::Image
        } else if !is_binary && size > document::MAX_BYTES {
            Format::HugeText
        } else if start.len() < TELLING_BYTES {
            Format::Document(document::decoded(&self.target, &start)?)
        } else {
            document()?
        })
    }

    fn document(&self, document: &Document) -> Result<String, String> {
        let path = &self.target.path;
        let text = document.text.as_deref().ok_or_else(|| self.target.missing())?;
        let cells = notebook::is_notebook(path).then(|| notebook::as_text(text).ok()).flatten();
        let shown = cells.as_deref().unwrap_or(text);
        let page = self.page(|| Ok(shown.as_bytes()))?;
        let seen = self.turn.conversation.parts.get::<SeenFiles>();
        seen.saw_lines(path, text, page.lines, page.total);
        let mut result = page.text;
        if document.conflict {
            result += "[This is the file on disk; the editor has other, unsaved changes.]";
        } else if document.unsaved {
            result += "[This includes changes that are not saved to disk yet.]";
        }
        Ok(result + &document.encoding.note().unwrap_or_default())
    }

    fn huge_text(&self) -> Result<String, String> {
        let open = || Ok(BufReader::with_capacity(256 << 10, File::open(&self.target.path)?));
        let page = self.page(open)?;
        if page.is_lossy {
            return Ok(page.text + "[This file is not UTF-8; \u{fffd} stands for its other bytes.]");
        }
        Ok(page.text)
    }

    fn sealed_output(&self) -> Result<String, String> {
        let text = store::open_sealed_output(&self.turn.session.config(), &self.target.path);
        let text = text.map_err(|error| self.target.cannot("read", error))?;
        Ok(self.page(|| Ok(text.as_slice()))?.text)
    }

    fn pdf(&self) -> Result<String, String> {
        let bytes = sys::fs::read(&self.target.path, pdf::MAX_BYTES as u64);
        let bytes = bytes.map_err(|error| self.target.cannot("read", error))?;
        let text = pdf::to_text(&bytes).map_err(|cause| self.unreadable(&cause))?;
        let mut reading = self.clone();
        if let Some((first, last)) = self.pages {
            let start = pdf::line_of_page(&text, first)
                .ok_or_else(|| self.unreadable(&format!("it has no page {first}")))?;
            let next = pdf::line_of_page(&text, last.saturating_add(1));
            reading.wanted = Wanted::Between(start, next.map_or(usize::MAX, |line| line - 1));
        }
        Ok(reading.page(|| Ok(text.as_bytes()))?.text)
    }

    async fn image(&self) -> Result<Output, String> {
        let load = |reading: &Self| {
            let bytes = sys::fs::read(&reading.target.path, image::MAX_BYTES as u64);
            let bytes = bytes.map_err(|error| reading.target.cannot("read the image", error))?;
            image::check(&bytes).map_err(|cause| reading.unreadable(&cause))
        };
        let image = self.off_thread(load).await?;
        let name = &self.target.name;
        if self.turn.model().await.is_ok_and(|model| !model.takes_images) {
            return Err(format!("{name} is an image, and this model does not take images."));
        }
        Ok(Output { images: vec![image], ..format!("The image {name} is attached.").into() })
    }

    fn page<Source: BufRead>(&self, open: impl Fn() -> io::Result<Source>) -> Result<Page, String> {
        let session = &self.turn.session;
        let name = &self.target.name;
        let page = page::read(open, self.wanted, page_size(session), |line| session.redact(line));
        let page = page.map_err(|error| self.target.cannot("read", error))?;
        match page.total {
            0 => Ok(Page { text: format!("{name} is empty.\n"), ..page }),
            total if page.text.is_empty() => Err(format!("{name} has only {total} lines.")),
            _ => Ok(page),
        }
    }

    fn unreadable(&self, cause: &str) -> String {
        format!("Cannot read {}: {cause}.", self.target.name)
    }
}
