//! `list_directory` and `search_files`, which both skip what ignore files name.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Target, page_size, still_resolved};
use crate::config::Config;
use crate::policy;
use crate::session::{CallKind, Session};
use crate::tools::arguments::positive;
use crate::tools::{Access, BuiltIn, ToolInfo};
use crate::turn::{Content, Output, Permit, PreparedCall};
use crate::{sys, text};

const MAX_ENTRIES: usize = 500;
const MAX_LINE: usize = 300;

fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    // Only then does it stop at the repository's top, and not obey a `.gitignore` further up.
    let in_repository = root.ancestors().any(|dir| dir.join(".git").exists());
    walker.hidden(false).require_git(in_repository).current_dir(root).filter_entry(|entry| {
        !matches!(entry.file_name().to_str(), Some(".git" | ".hg" | ".svn" | "node_modules"))
    });
    walker
}

#[derive(Deserialize, JsonSchema)]
pub struct Listing {
    #[serde(default, alias = "path")]
    dir: String,
    max_depth: Option<i64>,
}

pub struct ListDirectory;

impl BuiltIn for ListDirectory {
    type Args = Listing;

    const INFO: ToolInfo = ToolInfo {
        name: "list_directory",
        description: "List a directory tree, without ignored files.",
        aliases: &["LS", "Glob", "list_dir"],
        original_names: &["tree", "coder"],
        subject: "@coder tree",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(listing: Listing, session: &Arc<Session>) -> Result<PreparedCall, String> {
        let target = Target::resolve(session, &listing.dir)?;
        let action = Self::INFO.action().reads("dir", target.path.clone()).automatic();
        let (title, path) = (format!("Listing: {}", target.name), target.path.clone());
        let depth = positive(listing.max_depth).unwrap_or(6);
        let work = move |permit: Permit| {
            let target = target.clone();
            sys::blocking(move || list(&permit.turn.session, &target, depth).map(Output::from))
        };
        Ok(PreparedCall::new(title, CallKind::Read, action, work).at(&path, None))
    }
}

/// Goes as deep as still fits, so that one big subtree does not hide its neighbours.
fn list(session: &Session, target: &Target, max_depth: usize) -> Result<String, String> {
    still_resolved(&session.workspace(), &target.path)?;
    let entries = target.path.read_dir();
    let is_empty = entries.map_err(|error| target.cannot("list", error))?.next().is_none();
    let readable = policy::readable(session);
    let (mut shown, mut note) = (Vec::new(), String::new());
    for depth in 1..=max_depth {
        let walk = walker(&target.path).max_depth(Some(depth)).sort_by_file_name(Ord::cmp).build();
        let mut names: Vec<String> = (walk.flatten().skip(1))
            .filter(|entry| readable(entry.path()))
            .take(MAX_ENTRIES + 1)
            .map(|entry| {
                let name = entry.path().strip_prefix(&target.path).unwrap_or(entry.path());
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                format!("{}{}\n", name.display(), if is_dir { "/" } else { "" })
            })
            .collect();
        if names.len() == shown.len() {
            break;
        } else if names.len() <= MAX_ENTRIES {
            shown = names;
        } else if depth == 1 {
            names.pop();
            (shown, note) = (names, format!("[Only the first {MAX_ENTRIES} entries are shown.]"));
            break;
        } else {
            note = format!("[Shown to depth {}. List a subdirectory for more.]", depth - 1);
            break;
        }
    }
    Ok(match shown.is_empty() {
        true if is_empty => format!("{} is empty.", target.name),
        true => format!("{} holds only files that are ignored or need permission.", target.name),
        false => shown.concat() + &note,
    })
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Query {
    #[serde(alias = "pattern", alias = "query")]
    #[schemars(description = "Literal text, unless regex is set")]
    term: String,
    #[serde(default, alias = "path")]
    #[schemars(description = "Directory or file")]
    dir: String,
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    case_sensitive: bool,
    #[serde(default)]
    #[schemars(description = "Such as *.rs,!tests/**")]
    glob: String,
    #[schemars(description = "Lines around a match")]
    context: Option<i64>,
}

pub struct SearchFiles;

impl BuiltIn for SearchFiles {
    type Args = Query;

    const INFO: ToolInfo = ToolInfo {
        name: "search_files",
        description: "Search file contents, without ignored files. Gives path:line:text.",
        aliases: &["Grep", "grep_files"],
        original_names: &["search", "coder"],
        subject: "@coder search",
        access: Access::Reads,
        waits: false,
        for_subagents: true,
    };

    fn prepare(query: Query, session: &Arc<Session>) -> Result<PreparedCall, String> {
        if query.term.is_empty() {
            return Err("Invalid arguments: `term` is empty.".into());
        }
        let target = Target::resolve(session, &query.dir)?;
        let action = Self::INFO.action().argument("term", &query.term).automatic();
        let action = action.reads("dir", target.path.clone());
        let title = format!("Searching: {}", text::one_line(&query.term, 80));
        let path = target.path.clone();
        let work = move |permit: Permit| {
            let (query, target, stop) = (query.clone(), target.clone(), CancellationToken::new());
            async move {
                let _stop_with_call = stop.clone().drop_guard();
                sys::blocking(move || search(&permit.turn.session, &target, &query, &stop)).await
            }
        };
        Ok(PreparedCall::new(title, CallKind::Search, action, work).at(&path, None))
    }
}

impl Query {
    fn matcher(&self) -> Result<RegexMatcher, String> {
        RegexMatcherBuilder::new()
            .fixed_strings(!self.regex)
            .case_insensitive(!self.case_sensitive)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(&self.term)
            .map_err(|error| format!("Invalid search term; it must match within a line: {error}"))
    }

    /// `dir` is `root` as results spell it, with which a glob may start too.
    fn globs(&self, root: &Path, dir: &str) -> Result<Override, ignore::Error> {
        let (mut globs, mut depth) = (OverrideBuilder::new(root), 0i32);
        let outside_braces = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        };
        for glob in self.glob.split(outside_braces).map(str::trim).filter(|g| !g.is_empty()) {
            let glob = glob.trim_start_matches("./");
            globs.add(glob)?;
            if let Some(below) = glob.strip_prefix(dir).filter(|rest| rest.starts_with('/')) {
                globs.add(below)?;
            }
        }
        globs.build()
    }
}

fn search(
    session: &Session,
    target: &Target,
    query: &Query,
    stop: &CancellationToken,
) -> Result<Output, String> {
    let (workspace, size) = (session.workspace(), page_size(session));
    still_resolved(&workspace, &target.path)?;
    target.path.metadata().map_err(|error| target.cannot("search", error))?;
    let globs = query
        .globs(&target.path, &workspace.short(&target.path))
        .map_err(|error| format!("Invalid glob: {error}."))?;
    let (matcher, readable) = (query.matcher()?, policy::readable(session));
    let config = session.config();
    let context = positive(query.context).unwrap_or(0).min(20);
    let mut searcher = SearcherBuilder::new();
    searcher.before_context(context).after_context(context);
    searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20));

    let (found, used) = (Mutex::new(Vec::<(PathBuf, String)>::new()), AtomicUsize::new(0));
    walker(&target.path).build_parallel().run(|| {
        let (mut searcher, matcher) = (searcher.build(), matcher.clone());
        let (found, used, globs, readable) = (&found, &used, &globs, &readable);
        let workspace = &*workspace;
        let config = &*config;
        Box::new(move |entry| {
            if stop.is_cancelled() || used.load(Ordering::Relaxed) > size {
                return WalkState::Quit;
            }
            let Some((kind, entry)) = entry.ok().and_then(|e| Some((e.file_type()?, e))) else {
                return WalkState::Continue;
            };
            let path = entry.path();
            // Not the walker's own globs, which would win over the ignore files.
            if entry.depth() > 0 && globs.matched(path, kind.is_dir()).is_ignore() {
                return WalkState::Skip;
            }
            if kind.is_file() {
                let name = || workspace.short(path);
                let mut hits = Hits { name: &name, size, config, text: String::new() };
                // A file that cannot be read has no matches.
                let _ = searcher.search_path(&matcher, path, &mut hits);
                if !hits.text.is_empty() && readable(path) {
                    used.fetch_add(hits.text.len(), Ordering::Relaxed);
                    found.lock().push((path.to_owned(), hits.text));
                }
            }
            WalkState::Continue
        })
    });

    let mut found = found.into_inner();
    found.sort();
    let mut lines: String = found.into_iter().map(|(_, lines)| lines).collect();
    if lines.is_empty() {
        let hint = !query.regex && query.term.contains(['|', '\\', '*', '^', '[']);
        return Ok(
            format!("No matches.{}", if hint { " For a pattern, set regex." } else { "" }).into()
        );
    }
    if lines.len() > size {
        lines.truncate(text::head(&lines, size).rfind('\n').unwrap_or(0));
        lines += "\n[There are more matches. Narrow the search with dir, glob or a longer term.]";
    }
    let shown = Content::Text(text::fenced("", &text::ends(&lines, 4000)));
    Ok(Output { shown: Some(vec![shown]), ..lines.into() })
}

/// The matches of one file, in grep's notation.
struct Hits<'a> {
    name: &'a dyn Fn() -> String,
    size: usize,
    config: &'a Config,
    text: String,
}

impl Hits<'_> {
    fn add(&mut self, mark: char, number: Option<u64>, bytes: &[u8]) -> io::Result<bool> {
        let line = String::from_utf8_lossy(&bytes[..bytes.len().min(16 * MAX_LINE)]);
        // Masked before it is cut, as half a secret would not be recognised later.
        let line = self.config.redact(line.trim_end());
        let cut = if line.len() > MAX_LINE { "…" } else { "" };
        let (name, number, line) =
            ((self.name)(), number.unwrap_or(0), text::head(&line, MAX_LINE));
        self.text += &format!("{name}{mark}{number}{mark}{line}{cut}\n");
        Ok(self.text.len() <= self.size)
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.add(':', line.line_number(), line.bytes())
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.add('-', line.line_number(), line.bytes())
    }
}
