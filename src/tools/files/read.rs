//! `read_file`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{self, Document};
use super::seen::SeenFiles;
use super::{Target, encoding, page_size, still_resolved};
use crate::config::Config;
use crate::session::{CallKind, Session};
use crate::tools::arguments::positive;
use crate::tools::{Access, BuiltIn, ToolInfo, image};
use crate::turn::{Output, Permit, PreparedCall, Turn};
use crate::{sys, text};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(alias = "path", alias = "file_path")]
    file: String,
    #[schemars(description = "First line, from 1")]
    start: Option<i64>,
    #[schemars(description = "Last line")]
    end: Option<i64>,
}

pub struct ReadFile;

impl BuiltIn for ReadFile {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "read_file",
        description: "Read a text file, with line numbers, or an image.",
        aliases: &["Read", "view_image"],
        original_names: &["read", "coder"],
        subject: "@coder read",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(arguments: Arguments, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve(session, &arguments.file)?;
        let start = positive(arguments.start);
        let lines = start.unwrap_or(1)..=positive(arguments.end).unwrap_or(usize::MAX);
        if lines.is_empty() {
            return Err("Invalid arguments: `end` is before `start`.".into());
        }
        let action = Self::INFO.action().reads("file", target.path.clone()).automatic();
        let (title, path) = (format!("Reading: {}", target.name), target.path.clone());
        let work = move |permit: Permit| read(permit.turn, target.clone(), lines.clone());
        Ok(PreparedCall::new(title, CallKind::Read, action, work)
            .at(&path, start.and_then(|n| n.try_into().ok())))
    }
}

enum Format {
    Image,
    HugeText,
    Other,
}

async fn read(turn: Turn, target: Target, lines: RangeInclusive<usize>) -> Result<Output, String> {
    let page = Page { lines, size: page_size(&turn.session), config: turn.session.config() };
    let (workspace, file) = (turn.session.workspace(), target.clone());
    let format = sys::blocking(move || {
        still_resolved(&workspace, &file.path).map(|()| sniff(&file).unwrap_or(Format::Other))
    });
    let text = match format.await? {
        Format::Image => return read_image(&turn, target).await,
        Format::HugeText => {
            sys::blocking(move || {
                let file = File::open(&target.path).map_err(|e| target.cannot("read", e))?;
                page.of(BufReader::with_capacity(256 << 10, file), &target)
            })
            .await?
        }
        Format::Other => {
            let document = Document::open(&turn, &target).await?;
            let text = document.text.ok_or_else(|| target.missing())?;
            turn.conversation.parts.get::<SeenFiles>().saw(&target.path, &text);
            let note = match (document.conflict, document.unsaved) {
                (true, _) => "[This is the file on disk; the editor has other, unsaved changes.]",
                (_, true) => "[This includes changes that are not saved to disk yet.]",
                _ => "",
            };
            sys::blocking(move || page.of(text.as_bytes(), &target)).await?
                + note
                + &document.encoding.note().unwrap_or_default()
        }
    };
    Ok(text.into())
}

fn sniff(target: &Target) -> Option<Format> {
    let size = target.path.metadata().ok().filter(|file| file.is_file())?.len();
    let mut start = Vec::new();
    File::open(&target.path).ok()?.take(8192).read_to_end(&mut start).ok()?;
    let binary = encoding::is_binary(&start);
    if binary && image::is_image(&start) {
        return Some(Format::Image);
    }
    (!binary && size > document::MAX_BYTES).then_some(Format::HugeText)
}

async fn read_image(turn: &Turn, target: Target) -> Result<Output, String> {
    let name = target.name.clone();
    let image = sys::blocking(move || {
        let bytes = sys::fs::read(&target.path, image::MAX_BYTES as u64);
        image::check(&bytes.map_err(|error| target.cannot("read the image", error))?)
            .map_err(|cause| format!("Cannot read {}: {cause}.", target.name))
    })
    .await?;
    if turn.model().await.is_ok_and(|model| !model.takes_images) {
        return Err(format!("{name} is an image, and this model does not take images."));
    }
    Ok(Output { images: vec![image], ..format!("The image {name} is attached.").into() })
}

struct Page {
    lines: RangeInclusive<usize>,
    size: usize,
    config: Arc<Config>,
}

impl Page {
    fn of(&self, source: impl BufRead, target: &Target) -> Result<String, String> {
        match self.numbered(source).map_err(|error| target.cannot("read", error))? {
            (page, _) if !page.is_empty() => Ok(page),
            (_, 0) => Ok(format!("{} is empty.", target.name)),
            (_, count) => Err(format!("{} has only {count} lines.", target.name)),
        }
    }

    /// The page, and the number of the last line passed.
    fn numbered(&self, mut source: impl BufRead) -> io::Result<(String, usize)> {
        let (mut page, mut number, mut bytes) = (String::new(), 0, Vec::new());
        while number + 1 < *self.lines.start() && source.skip_until(b'\n')? > 0 {
            number += 1;
        }
        while number < *self.lines.end() {
            bytes.clear();
            if source.by_ref().take(2 * self.size as u64).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            number += 1;
            let line = String::from_utf8_lossy(&bytes);
            let line = line.trim_end_matches(['\r', '\n']);
            if page.len() + line.len() < self.size {
                page += &format!("{number}\t{line}\n");
            } else if page.is_empty() {
                // Half a secret would not be recognised later.
                let start = self.config.redact(line);
                page = format!("{number}\t{}\n", text::head(&start, self.size));
                page += &format!("[Line {number} is cut; run_command can show the rest of it. ");
                page += &format!("Go on with start={}.]\n", number + 1);
                break;
            } else {
                page += &format!("[There is more. Go on with start={number}.]\n");
                break;
            }
        }
        Ok((page, number))
    }
}
