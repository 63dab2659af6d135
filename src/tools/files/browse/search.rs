//! `search_files`: finds text in files, or files by their names.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::globs::Globs;
use super::hits::{Collector, FileSearcher, Hits, Line};
use super::skipped::{Reason, Skipped};
use super::walk::{MAX_ENTRIES, Tree, Walk};
use crate::session::{CallKind, Session};
use crate::tools::arguments::positive;
use crate::tools::files::encoding::Encoding;
use crate::tools::files::{Target, document, page_size, still_resolved};
use crate::tools::{Access, BuiltIn, ToolInfo, notebook, pdf};
use crate::turn::{Content, Output, Permit, PreparedCall};
use crate::{policy, sys, text};

const MAX_CONTEXT_LINES: usize = 100;
const MAX_LINE_BYTES: usize = 64 << 20;
/// The user sees this many bytes of a result.
const SHOWN_BYTES: usize = 4000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Query {
    #[serde(alias = "query")]
    #[schemars(description = "Literal text, unless regex is set. Omit to find files by glob")]
    term: String,
    #[serde(alias = "path")]
    #[schemars(description = "Directory or file")]
    dir: String,
    regex: Option<bool>,
    case_sensitive: Option<bool>,
    #[serde(alias = "include")]
    #[schemars(description = "Such as *.rs,!tests/**")]
    glob: String,
    #[serde(alias = "-C")]
    #[schemars(description = "Lines around a match")]
    context: Option<i64>,
    #[serde(alias = "output_mode")]
    output: Option<Form>,
    /// This and the following are the arguments of Claude Code's `Grep` and Codex's `grep_files`.
    /// There, the term is a regular expression.
    #[schemars(skip)]
    pattern: String,
    #[serde(rename = "-i", alias = "ignore_case", alias = "case_insensitive")]
    #[schemars(skip)]
    ignores_case: Option<bool>,
    #[serde(rename = "-B")]
    #[schemars(skip)]
    before: Option<i64>,
    #[serde(rename = "-A")]
    #[schemars(skip)]
    after: Option<i64>,
    #[serde(rename = "type")]
    #[schemars(skip)]
    file_type: String,
    #[schemars(skip)]
    multiline: bool,
    #[serde(alias = "head_limit", alias = "max_results")]
    #[schemars(skip)]
    limit: Option<i64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Form {
    #[serde(alias = "content")]
    Lines,
    #[serde(alias = "files_with_matches", alias = "names")]
    Files,
    #[serde(alias = "counts")]
    Count,
}

pub struct SearchFiles;

impl BuiltIn for SearchFiles {
    type Args = Query;

    const INFO: ToolInfo = ToolInfo {
        name: "search_files",
        description: "Search file contents, giving path:line:text, or find files by name.",
        aliases: &["Grep", "grep_files"],
        in_agent_files: &["grep_search", "search_file_content"],
        original_names: &["search", "coder"],
        subject: "@coder search",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    /// Lines are always numbered, which is what `-n` asks for.
    const HARMLESS_ARGUMENTS: &[&str] = &["-n"];

    fn prepare(mut query: Query, session: &Arc<Session>) -> Result<PreparedCall, String> {
        if !query.pattern.is_empty() {
            if !query.term.is_empty() {
                return Err("Invalid arguments: give `term` or `pattern`, not both.".into());
            }
            query.term = std::mem::take(&mut query.pattern);
            query.regex = query.regex.or(Some(regex::Regex::new(&query.term).is_ok()));
        }
        let sought = [&query.term, &query.glob, &query.file_type];
        let sought = sought.into_iter().find(|text| !text.is_empty());
        let sought =
            sought.ok_or("Invalid arguments: give a `term`, or a `glob` to find files.")?;
        let title = format!("Searching: {}", text::one_line(sought, 80));

        let target = Target::resolve(session, &query.dir)?;
        let path = target.path.clone();
        let action = Self::INFO.action().argument("term", &query.term).automatic();
        let action = action.reads("dir", path.clone());
        let query = Arc::new(query);
        let work = move |permit: Permit| {
            let search = Search {
                session: permit.turn.session,
                target: target.clone(),
                query: query.clone(),
                stop: CancellationToken::new(),
            };
            async move {
                let _stop_with_call = search.stop.clone().drop_guard();
                let result = sys::blocking(move || search.run()).await?;
                let shown = Content::Text(text::fenced("", &text::ends(&result, SHOWN_BYTES)));
                Ok(Output { shown: Some(vec![shown]), ..result.into() })
            }
        };
        Ok(PreparedCall::new(title, CallKind::Search, action, work).at(&path, None))
    }
}

impl Query {
    pub fn for_names(dir: String, glob: String) -> Self {
        Self { dir, glob, ..Self::default() }
    }

    fn form(&self) -> Form {
        self.output.unwrap_or(Form::Lines)
    }

    fn is_regex(&self) -> bool {
        self.regex == Some(true)
    }

    fn spans_lines(&self) -> bool {
        let names_a_line_end = || self.term.replace(r"\\", "").replace(r"^\n", "").contains(r"\n");
        self.multiline || self.term.contains('\n') || (self.is_regex() && names_a_line_end())
    }

    fn matcher(&self) -> Result<RegexMatcher, String> {
        let ignores_case = self.case_sensitive.map(|sensitive| !sensitive).or(self.ignores_case);
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(ignores_case.unwrap_or(true)).multi_line(true).crlf(true);
        builder.dot_matches_new_line(self.multiline);
        builder.line_terminator(if self.spans_lines() { None } else { Some(b'\n') });
        let pattern = if self.is_regex() {
            self.term.clone()
        } else {
            regex::escape(&self.term).replace("\r\n", "\n").replace('\n', r"\r?\n")
        };
        builder.build(&pattern).map_err(|error| format!("Invalid search term: {error}"))
    }

    fn searcher(&self) -> SearcherBuilder {
        let lines = |side: Option<i64>| {
            positive(side).or(positive(self.context)).unwrap_or(0).min(MAX_CONTEXT_LINES)
        };
        let mut searcher = SearcherBuilder::new();
        searcher.before_context(lines(self.before)).after_context(lines(self.after));
        searcher.multi_line(self.spans_lines()).heap_limit(Some(MAX_LINE_BYTES));
        searcher
    }

    fn nothing_found(&self) -> &'static str {
        if self.term.is_empty() {
            "No file matches.\n"
        } else if self.is_regex() && self.term.contains(['(', '[', '$', '+', '?']) {
            "No matches. The term was read as a regular expression.\n"
        } else if !self.is_regex() && self.term.contains(['|', '\\', '*', '^', '[', '$']) {
            "No matches. The term was read as literal text; for a pattern, set regex.\n"
        } else {
            "No matches.\n"
        }
    }
}

struct Search {
    session: Arc<Session>,
    target: Target,
    query: Arc<Query>,
    /// Fired when the call is dropped, since a blocking thread does not end with it.
    stop: CancellationToken,
}

/// The files that matched, in the order of their names.
type Matches<'a> = Vec<(&'a Path, Hits)>;

impl Search {
    fn run(&self) -> Result<String, String> {
        let workspace = self.session.workspace();
        let matcher = self.query.matcher()?;
        let Tree { entries, mut skipped, is_cut } = self.walk()?;
        let mut files = Vec::new();
        for entry in entries {
            if entry.kind.is_file() || (entry.kind.is_symlink() && self.query.term.is_empty()) {
                files.push(entry.path);
            } else if entry.kind.is_symlink() {
                skipped.add(Reason::Link, entry.path, false);
            }
        }
        let matches = self.search_all(&files, &matcher, &mut skipped);
        let mut notes = skipped.note(&workspace);
        if is_cut {
            notes += &format!("[The search stopped at {MAX_ENTRIES} files. Narrow it with dir.]\n");
        }
        if matches.is_empty() {
            return Ok(format!("{}{notes}", self.query.nothing_found()).trim_end().to_owned());
        }
        let room = page_size(&self.session).saturating_sub(notes.len());
        Ok(self.report(&matches, room) + &notes)
    }

    fn walk(&self) -> Result<Tree, String> {
        let root = &self.target.path;
        still_resolved(&self.session.workspace(), root)?;
        root.metadata().map_err(|error| self.target.cannot("search", error))?;
        let file_type = Some(self.query.file_type.as_str()).filter(|name| !name.is_empty());
        let globs = Globs::new(&self.query.glob, file_type, root, &self.target.name);
        let globs = &globs.map_err(|error| format!("Invalid glob: {error}."))?;
        Ok(Walk { root, globs, max_depth: None, obeys_ignore_files: true, stop: &self.stop }.run())
    }

    /// Threads take the files in order. Once the earlier ones have filled the result, the matches
    /// of later ones are only counted.
    fn search_all<'a>(
        &self,
        files: &'a [PathBuf],
        matcher: &RegexMatcher,
        skipped: &mut Skipped,
    ) -> Matches<'a> {
        let readable = policy::readable(&self.session);
        let workspace = self.session.workspace();
        let config = self.session.config();
        let name_of = |path: &Path| (!self.names_file_once(path)).then(|| workspace.short(path));
        let size = if self.query.form() == Form::Lines { page_size(&self.session) } else { 0 };
        let next = AtomicUsize::new(0);
        let filled = AtomicUsize::new(0);
        let matches = Mutex::new(Vec::new());
        let skipped = Mutex::new(skipped);
        let work = || {
            let mut searcher = FileSearcher::new(self.query.searcher().build());
            let matcher = &matcher.clone();
            while !self.stop.is_cancelled() {
                let room = size.saturating_sub(filled.load(SeqCst));
                let index = next.fetch_add(1, SeqCst);
                let Some(path) = files.get(index) else { break };
                // The gate has judged a file that the call names.
                let outcome = if self.is_named(path) || readable(path) {
                    let hits = Hits::default();
                    let collector =
                        Collector { path, name_of: &name_of, matcher, config: &config, room, hits };
                    self.search_file(&mut searcher, collector)
                } else {
                    Err(Reason::NeedsPermission)
                };
                match outcome {
                    Ok(hits) if hits.matching_lines == 0 => {}
                    Ok(hits) => {
                        filled.fetch_add(hits.bytes, SeqCst);
                        matches.lock().push((index, hits));
                    }
                    Err(reason) => skipped.lock().add(reason, path.clone(), false),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..sys::threads::available().min(files.len()) {
                scope.spawn(work);
            }
            work();
        });
        let mut matches = matches.into_inner();
        matches.sort_unstable_by_key(|(index, _)| *index);
        matches.into_iter().map(|(index, hits)| (files[index].as_path(), hits)).collect()
    }

    /// Whether the call names this very file. The walk spells it as the call does.
    fn is_named(&self, path: &Path) -> bool {
        path.as_os_str() == self.target.path.as_os_str()
    }

    fn search_file(
        &self,
        files: &mut FileSearcher,
        mut collector: Collector,
    ) -> Result<Hits, Reason> {
        if self.query.term.is_empty() {
            return Ok(Hits { matching_lines: 1, ..Hits::default() });
        }
        let Collector { path, matcher, .. } = collector;
        let is_named = self.is_named(path);
        let detection = if is_named { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        files.searcher.set_binary_detection(detection);
        let searched = match self.text_as_read(path) {
            Some(text) => files.searcher.search_slice(matcher, text.as_bytes(), &mut collector),
            None => files.search(&mut collector),
        };
        match searched {
            Err(_) => Err(Reason::Unreadable),
            Ok(()) if collector.hits.is_binary => Err(Reason::Binary),
            Ok(()) => Ok(collector.hits),
        }
    }

    /// The text that `read_file` shows, where a search of the bytes could disagree with it: a
    /// notebook or PDF has other lines, and another encoding has other bytes for all but ASCII.
    fn text_as_read(&self, path: &Path) -> Option<String> {
        // Extracting a PDF's text is slow, so it is done only for one that the call names.
        if self.is_named(path) && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("pdf"))
        {
            return pdf::to_text(&sys::fs::read(path, pdf::MAX_BYTES as u64).ok()?).ok();
        }
        let is_notebook = notebook::is_notebook(path);
        if !is_notebook && self.query.term.is_ascii() {
            return None;
        }
        let (text, _) = Encoding::decode(&sys::fs::read(path, document::MAX_BYTES).ok()?)?;
        if is_notebook { notebook::as_text(&text).ok() } else { Some(text) }
    }

    /// Whether this is the one file searched and its name is a whole path, as that of a command's
    /// saved output is. On each line, that would take more room than the matches.
    fn names_file_once(&self, path: &Path) -> bool {
        self.is_named(path) && Path::new(&self.target.name).is_absolute()
    }

    /// As many of the first results as fit in `room` bytes, and the totals if those are not all.
    fn report(&self, matches: &Matches, room: usize) -> String {
        let workspace = self.session.workspace();
        let has_term = !self.query.term.is_empty();
        let form = if has_term { self.query.form() } else { Form::Files };
        let lines_of = |(path, hits): &(&Path, Hits)| match form {
            Form::Lines => hits.lines.clone(),
            Form::Files => vec![Line::found(format!("{}\n", workspace.short(path)))],
            Form::Count => {
                vec![Line::found(format!("{}:{}\n", workspace.short(path), hits.matching_lines))]
            }
        };
        let mut report = String::new();
        if form == Form::Lines && matches.iter().any(|(path, _)| self.names_file_once(path)) {
            report = format!("In {}:\n", self.target.name);
        }
        let limit = positive(self.query.limit).unwrap_or(usize::MAX);
        let mut shown = 0;
        let mut is_cut = false;
        for (index, line) in matches.iter().flat_map(lines_of).enumerate() {
            // A result that was filled to the brim may lack lines, so it must count as cut.
            is_cut = index == limit || report.len() + line.text.len() >= room;
            if is_cut {
                break;
            }
            report += &line.text;
            shown += usize::from(!line.is_context);
        }
        let lines: usize = matches.iter().map(|(_, hits)| hits.matching_lines).sum();
        let mut totals = text::counted(matches.len(), "file", "files");
        if has_term {
            totals =
                format!("{} in {totals}", text::counted(lines, "matching line", "matching lines"));
        }
        if is_cut {
            let (what, advice) = match form {
                Form::Lines => (
                    "matching line",
                    "Narrow the search, ask for less context, or set output to files or count",
                ),
                Form::Files | Form::Count => ("file", "Narrow the search"),
            };
            let shown = text::counted(shown, what, &format!("{what}s"));
            report += &format!("[These are the first {shown} by name, of {totals}. {advice}.]\n");
        } else if form == Form::Count {
            report += &format!("[{totals}]\n");
        }
        report
    }
}
