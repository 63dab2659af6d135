//! Templates: files whose expanded text becomes the user's turn.

mod arguments;
mod catalog;
#[cfg(fuzzing)]
pub mod fuzz;
mod quoting;
mod script;
mod template;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use self::arguments::Arguments;
use self::catalog::Catalog;
use self::script::Piece;
use super::Listed;
use crate::config::settings;
use crate::context::skills;
use crate::session::Session;
use crate::sys::watch::Watch;
use crate::sys::{self, text};
use crate::tools::{Overrides, Turn, shell};

const SHELL_TIME: Duration = Duration::from_secs(60);
const SHELL_OUTPUT: usize = 32 << 10;

fn directories(session: &Session) -> Vec<catalog::Directory> {
    let config = session.config();
    match config.flag(&settings::TEMPLATES) {
        true => catalog::directories(config.home(), &session.workspace().project),
        false => Vec::new(),
    }
}

/// The last scan of each project.
#[derive(Default)]
struct Catalogs(Mutex<HashMap<PathBuf, Arc<Catalog>>>);

/// The templates as they are on disk now. They are read again only after a change.
async fn current(session: &Session) -> Arc<Catalog> {
    let directories = directories(session);
    let Some(key) = directories.first().map(|first| first.path.clone()) else {
        return Arc::default();
    };
    let catalogs = session.shared.parts.get::<Catalogs>();
    sys::blocking(move || {
        let last = catalogs.0.lock().get(&key).cloned();
        last.filter(|last| last.is_current()).unwrap_or_else(|| {
            let catalog = Arc::new(Catalog::scan(&directories));
            catalogs.0.lock().insert(key, catalog.clone());
            catalog
        })
    })
    .await
}

/// By name.
pub async fn listed(session: &Arc<Session>) -> Vec<Listed> {
    let catalog = current(session).await;
    let listed = catalog.templates.iter().map(|(name, (_, template))| Listed {
        name: name.clone(),
        about: template.about.clone(),
        hint: template.hint.clone().or(Some("arguments".into())),
    });
    listed.collect()
}

type Changed = dyn Fn() + Send + Sync;
type Listeners = Mutex<Vec<Weak<Changed>>>;

/// One watch for all the sessions of a project.
struct Watcher {
    listeners: Arc<Listeners>,
    _watch: Watch,
}

#[derive(Default)]
struct Watchers(Mutex<HashMap<Vec<PathBuf>, Weak<Watcher>>>);

#[derive(Default)]
struct Subscription(Mutex<Option<(Arc<Watcher>, Arc<Changed>)>>);

/// Calls `changed` when a template or skill may have changed, until the session closes. Blocks.
pub fn watch(session: &Arc<Session>, changed: impl Fn() + Send + Sync + 'static) {
    let mut paths = skills::directories(session);
    paths.extend(directories(session).into_iter().map(|dir| dir.path));
    let watchers = session.shared.parts.get::<Watchers>();
    let mut watchers = watchers.0.lock();
    let watcher = watchers.get(&paths).and_then(Weak::upgrade).unwrap_or_else(|| {
        let listeners = Arc::<Listeners>::default();
        let heard = listeners.clone();
        let _watch = sys::watch::watch(paths.clone(), move || {
            let live: Vec<_> = heard.lock().iter().filter_map(Weak::upgrade).collect();
            live.iter().for_each(|changed| changed());
        });
        let watcher = Arc::new(Watcher { listeners, _watch });
        watchers.retain(|_, old| old.strong_count() > 0);
        watchers.insert(paths, Arc::downgrade(&watcher));
        watcher
    });
    let changed: Arc<Changed> = Arc::new(changed);
    watcher.listeners.lock().retain(|old| old.strong_count() > 0);
    watcher.listeners.lock().push(Arc::downgrade(&changed));
    *session.parts.get::<Subscription>().0.lock() = Some((watcher, changed));
}

/// The prompt that `/name arguments` stands for, with its shell lines run, if it is a template.
pub async fn expand(turn: &Turn, name: &str, arguments: &str) -> Option<(String, Overrides)> {
    let catalog = current(&turn.session).await;
    let (_, template) = catalog.templates.get(&name.to_lowercase())?;
    let (mut arguments, mut prompt) = (Arguments::parse(arguments), String::new());
    // Commands are found before any argument is put in, so that an argument cannot add one.
    for piece in script::pieces(&template.body) {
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
    }
    if prompt.trim().is_empty() {
        prompt = format!("Run the /{name} command.");
    }
    if let Some(unused) = arguments.unused() {
        prompt += &format!("\n\n{unused}");
    }
    Some((prompt.trim().to_owned(), template.overrides.clone()))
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
    let printed = turn.session.config().redact(finished.output.text.trim()).into_owned();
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
pub async fn problems(session: &Session) -> Vec<String> {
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
        let rows = templates.iter().map(|(name, (path, _))| [format!("`/{name}`"), code(path)]);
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
