//! Templates: files whose expanded text becomes the user's turn.

mod arguments;
mod catalog;
#[cfg(fuzzing)]
pub mod fuzz;
mod quoting;
mod script;
mod template;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use self::arguments::Arguments;
use self::catalog::Catalog;
use self::script::Piece;
pub use self::watch::watch;
use super::Listed;
use crate::config::settings;
use crate::session::Process;
use crate::session::Session;
use crate::sys::Part;
use crate::tools::shell;
use crate::turn::{Overrides, Turn};
use crate::{sys, text};

const SHELL_TIME: Duration = Duration::from_secs(60);
const SHELL_OUTPUT: usize = 32 << 10;
/// More than any model's window.
const MAX_PROMPT: usize = 8 << 20;

fn directories(session: &Session) -> Vec<catalog::Directory> {
    let config = session.config();
    match config.get(&settings::TEMPLATES) {
        true => catalog::directories(config.home(), &session.workspace().project),
        false => Vec::new(),
    }
}

/// The last scan of each project that has a session.
#[derive(Default)]
struct Catalogs(Mutex<HashMap<PathBuf, Weak<Catalog>>>);

impl Part for Catalogs {
    type Scope = Process;
}

/// Keeps that scan for as long as the session is open.
#[derive(Default)]
struct InUse(Mutex<Arc<Catalog>>);

impl Part for InUse {
    type Scope = Session;
}

/// The templates as they are on disk now. They are read again only after a change. Blocks.
fn catalog(session: &Session) -> Arc<Catalog> {
    let directories = directories(session);
    let Some(key) = directories.first().map(|first| first.path.clone()) else {
        return Arc::default();
    };
    let catalogs = session.process.parts.get::<Catalogs>();
    let last = catalogs.0.lock().get(&key).and_then(Weak::upgrade);
    let catalog = last.filter(|last| last.is_current()).unwrap_or_else(|| {
        let catalog = Arc::new(Catalog::scan(&directories));
        let mut catalogs = catalogs.0.lock();
        catalogs.retain(|_, old| old.strong_count() > 0);
        catalogs.insert(key, Arc::downgrade(&catalog));
        catalog
    });
    *session.parts.get::<InUse>().0.lock() = catalog.clone();
    catalog
}

async fn current(session: &Arc<Session>) -> Arc<Catalog> {
    let session = session.clone();
    sys::blocking(move || catalog(&session)).await
}

/// By name. Blocks.
pub fn listed(session: &Session) -> Vec<Listed> {
    let catalog = catalog(session);
    let listed = catalog.templates.iter().map(|(name, found)| Listed {
        name: name.clone(),
        about: found.about.clone(),
        hint: found.hint.clone().or(Some("arguments".into())),
    });
    listed.collect()
}

/// The prompt that `/name arguments` stands for, with its shell lines run, if it is a template.
pub async fn expand(
    turn: &Turn,
    name: &str,
    arguments: &str,
) -> Option<Result<(String, Overrides), String>> {
    let (session, key) = (turn.session.clone(), name.to_lowercase());
    let template = sys::blocking(move || catalog(&session).templates.get(&key)?.load()).await?;
    let prompt = fill(turn, name, &template.body, arguments).await;
    Some(prompt.map(|prompt| (prompt, template.overrides)).ok_or_else(|| {
        format!(
            "`/{name}` was not sent: it expands to over {} MiB. Give it shorter arguments, \
             or use fewer placeholders and commands in it.",
            MAX_PROMPT >> 20
        )
    }))
}

/// `None` past `MAX_PROMPT`.
async fn fill(turn: &Turn, name: &str, body: &str, arguments: &str) -> Option<String> {
    let (mut arguments, mut prompt) = (Arguments::parse(arguments), String::new());
    if arguments.filled_length(body) > MAX_PROMPT {
        return None;
    }
    // Commands are found before any argument is put in, so that an argument cannot add one.
    for piece in script::pieces(body) {
        prompt += &match piece {
            Piece::Text(text) => arguments.in_text(text),
            Piece::Inline(command) => {
                run(turn, arguments.in_command(command), |_, out| out.into()).await
            }
            Piece::Line(command) => {
                let block = |line: &str, output: &str| {
                    format!("Output of `{line}`:\n{}", text::fenced("", output))
                };
                run(turn, arguments.in_command(command), block).await
            }
        };
        if prompt.len() > MAX_PROMPT {
            return None;
        }
    }
    if prompt.trim().is_empty() {
        prompt = format!("Run the /{name} command.");
    }
    if let Some(unused) = arguments.unused() {
        prompt += &format!("\n\n{unused}");
    }
    Some(prompt.trim().to_owned())
}

async fn run(turn: &Turn, line: Option<String>, present: impl Fn(&str, &str) -> String) -> String {
    const REFUSED: &str = "[command skipped: not permitted]";
    let Some(line) = line else {
        turn.say("⚠️ A command of the template was skipped: an argument could have altered it.");
        return REFUSED.into();
    };
    if turn.cancel.is_cancelled() {
        return REFUSED.into();
    }
    let dir = turn.session.workspace().roots.first().cloned().unwrap_or_default();
    let mut call = shell::call(&line, dir, SHELL_TIME);
    call.action.template = true;
    let finished = turn.run(call).await;
    if finished.refused {
        return REFUSED.into();
    }
    let printed = turn.session.redact(finished.output.text.trim());
    // The last line of a failure gives its cause.
    let output = match printed.rsplit_once('\n').unwrap_or(("", &printed)) {
        (output, cause) if finished.output.failed => {
            format!("{output}\n[exit error: {}]", cause.trim_matches(['[', ']', '.']))
        }
        _ => printed,
    };
    present(&line, &text::ends(output.trim(), SHELL_OUTPUT))
}

/// The files that were skipped, and why.
pub async fn problems(session: &Arc<Session>) -> Vec<String> {
    let catalog = current(session).await;
    let skipped = catalog.skipped.iter();
    skipped.map(|(path, why)| format!("{} was skipped: {why}", path.display())).collect()
}

/// For `/config commands`: templates with their sources, and what was skipped and why.
pub async fn report(session: &Arc<Session>) -> String {
    let directories = directories(session);
    if directories.is_empty() {
        return format!("Templates are off: see `{}`.", settings::TEMPLATES.name);
    }
    let catalog = current(session).await;
    let Catalog { templates, skipped, .. } = &*catalog;
    let code = |path: &PathBuf| format!("`{}`", path.display());
    let mut parts = Vec::new();
    if templates.is_empty() {
        parts.push("No templates were found.".to_owned());
    } else {
        let rows = templates.iter().map(|(name, found)| [format!("`/{name}`"), code(&found.path)]);
        parts.push(text::table(["Template", "Source"], rows));
    }
    if !skipped.is_empty() {
        let rows = skipped.iter().map(|(path, why)| [code(path), why.clone()]);
        parts.push(text::table(["Skipped", "Why"], rows));
    }
    let scanned: String =
        directories.iter().map(|dir| format!("\n1. {}", code(&dir.path))).collect();
    parts.push(format!("Directories, in order of precedence:\n{scanned}"));
    parts.join("\n\n")
}
