//! One instruction file or rule, in any agent's format.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::imports;
use crate::knowledge::budget::Budget;
use crate::knowledge::files::{Found, Markdown};
use crate::knowledge::folder::Folder;
use crate::knowledge::prompt::Globs;
use crate::knowledge::scan::Scan;
use crate::session::Session;
use crate::text::{self, front_matter};

const MAX_DESCRIPTION_CHARS: usize = 300;

/// Whose front matter a file has, which says when it applies.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// It has none, and may import other files.
    Plain,
    /// Ours and Claude Code's, with `paths`.
    Rule,
    /// Cursor's, with `alwaysApply`, `globs` and `description`.
    Cursor,
    /// Copilot's, with `applyTo`.
    Copilot,
}

pub enum Applies {
    Always,
    /// It applies when a matching file is mentioned or touched.
    ToFiles(Globs),
    /// The model is given this description, and reads the file if it fits the task.
    ByDescription(String),
    /// It applies only when a prompt names it.
    WhenNamed,
}

pub struct Instructions {
    /// Where it was found.
    pub path: PathBuf,
    /// Where that path leads, with links resolved.
    pub real: PathBuf,
    /// Its text without the front matter.
    pub text: String,
    /// The size of the whole file.
    pub bytes: usize,
    pub applies: Applies,
    /// The paths that it names after an `@`, as they are written.
    pub imports: Vec<String>,
    /// Whether another file named it, which could then have named any file.
    is_imported: bool,
}

impl Instructions {
    /// Reads a file of this folder, if it may be used. This blocks.
    pub fn load(scan: &Scan, folder: &Folder, file: &Found, format: Format) -> Option<Arc<Self>> {
        scan.load(folder, file, |markdown| Self::parse(markdown, format))
    }

    /// Reads a file that another one of this folder imports. This blocks.
    pub fn load_import(scan: &Scan, folder: &Folder, file: &Found) -> Option<Arc<Self>> {
        // The same file may also be a rule, which is parsed differently and so cached apart.
        struct Imported(Arc<Instructions>);
        let parse = |markdown| {
            let plain = Self::parse(markdown, Format::Plain)?;
            Ok(Imported(Arc::new(Self { is_imported: true, ..plain })))
        };
        scan.load(folder, file, parse).map(|imported| imported.0.clone())
    }

    fn parse(Markdown { path, real, text: whole }: Markdown, format: Format) -> io::Result<Self> {
        let (applies, text) = parse(&whole, format)?;
        let imports = if format == Format::Plain { imports::named_in(text) } else { Vec::new() };
        Ok(Self {
            path,
            real,
            text: text.into(),
            bytes: whole.len(),
            applies,
            imports,
            is_imported: false,
        })
    }

    /// Whether the permission rules let the model have it, if a link or an import led to it.
    pub fn may_be_sent(&self, scan: &Scan, may_read: &dyn Fn(&Path) -> bool) -> bool {
        if self.is_imported && !may_read(&self.real) {
            scan.skip(&self.path, "the model may not read it");
            return false;
        }
        scan.may_send(may_read, &self.path, &self.real)
    }

    /// As much of its text as the budget has room for. The user is told if that is not all of it.
    pub fn text_within(&self, session: &Session, budget: &mut Budget) -> &str {
        let text = budget.cut(&self.text);
        if text.len() < self.text.len() {
            let path = self.path.display();
            session.notify(format!("`{path}` was cut short to fit {}.", budget.limit()));
        }
        text
    }

    /// Says when it is sent, for a report. One that is always sent uses up some of the budget.
    pub fn describe(&self, budget: &mut Budget) -> String {
        match &self.applies {
            Applies::Always if budget.cut(&self.text).len() < self.text.len() => {
                format!("cut short to fit {}", budget.limit())
            }
            Applies::Always => "sent always".to_owned(),
            Applies::ToFiles(globs) => {
                format!("sent for {}", text::code(globs.patterns.join(", ")))
            }
            Applies::ByDescription(_) => "listed for the model to read".to_owned(),
            Applies::WhenNamed => "sent when a prompt names it".to_owned(),
        }
    }

    /// The heading under which the model gets it.
    pub fn title(&self) -> String {
        format!("Instructions from {}", self.path.display())
    }
}

fn parse(whole: &str, format: Format) -> io::Result<(Applies, &str)> {
    let globs_key = match format {
        Format::Plain => return Ok((Applies::Always, whole.trim())),
        Format::Rule => "paths",
        Format::Cursor => "globs",
        Format::Copilot => "applyto",
    };
    let (matter, body) = front_matter::split(whole)?;
    if format == Format::Cursor && matter.flag("alwaysapply") == Some(true) {
        return Ok((Applies::Always, body));
    }
    matter.check(|key| key == globs_key)?;
    let patterns = matter.list(globs_key);
    let applies = match matter.text("description") {
        _ if !patterns.is_empty() => Applies::ToFiles(Globs::new(patterns)?),
        _ if format == Format::Rule => Applies::Always,
        Some(about) => Applies::ByDescription(text::one_line(&about, MAX_DESCRIPTION_CHARS)),
        None => Applies::WhenNamed,
    };
    Ok((applies, body))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applies(format: Format, matter: &str) -> String {
        match parse(&format!("---\n{matter}\n---\nBody"), format).unwrap().0 {
            Applies::Always => "always".to_owned(),
            Applies::ToFiles(globs) => globs.patterns.join(" "),
            Applies::ByDescription(about) => about,
            Applies::WhenNamed => "named".to_owned(),
        }
    }

    #[test]
    fn a_cursor_rule_applies_by_the_first_key_that_it_fills() {
        assert_eq!(applies(Format::Cursor, "globs: *.rs\nalwaysApply: true"), "always");
        assert_eq!(applies(Format::Cursor, "description: SQL\nglobs:\nalwaysApply: false"), "SQL");
        assert_eq!(applies(Format::Cursor, "description:\nglobs:"), "named");
    }

    #[test]
    fn globs_are_read_however_they_are_written() {
        for globs in ["*.ts,src/*.{c,h}", "\"*.ts, src/*.{c,h}\"", "[\"*.ts\", \"src/*.{c,h}\"]"] {
            assert_eq!(applies(Format::Cursor, &format!("globs: {globs}")), "*.ts src/*.{c,h}");
        }
        assert_eq!(applies(Format::Copilot, "applyTo: '**'"), "**");
        assert_eq!(applies(Format::Rule, "description: d"), "always");
    }
}
