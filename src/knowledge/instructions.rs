//! `AGENTS.md`, its siblings, and rules.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{self, Place};
use super::prompt::{Globs, Prompt};
use super::{Assembled, Budget, Reader, section};
use crate::config::settings;
use crate::session::Session;
use crate::text::front_matter;

const AGENTS: &str = "AGENTS.md";
const NAMES: [&str; 5] = [AGENTS, "SOUL.md", "USER.md", "IDENTITY.md", "RULES.md"];

struct Instructions {
    path: PathBuf,
    real: PathBuf,
    text: String,
    bytes: usize,
    /// If there are any, it applies only to these files.
    paths: Globs,
}

pub fn add(session: &Session, reader: &Reader, prompt: &Prompt, to: &mut Assembled) {
    let (config, projects) = (session.config(), Place::projects(&session.workspace()));
    let mut found = Vec::new();
    if config.get(&settings::BOOTSTRAP) {
        found.extend(named_files(session, &projects));
    }
    found.extend(rules(session, &projects));
    let mut seen = HashSet::new();
    found.retain(|file| {
        files::may_send(session, reader, &file.path, &file.real) && seen.insert(file.real.clone())
    });

    let mut budget = Budget::of(&config, &settings::INSTRUCTIONS_BUDGET).within(reader.room / 3);
    let include = |file: &Instructions, budget: &mut Budget, to: &mut String| {
        let (text, path) = (budget.cut(&file.text), file.path.display());
        if text.len() < file.text.len() {
            session.notify(format!("`{path}` was cut short to fit {}.", budget.limit()));
        }
        section(to, &format!("Instructions from {path}"), text);
    };
    let (general, limited): (Vec<_>, Vec<_>) =
        found.iter().partition(|file| file.paths.patterns.is_empty());
    general.iter().for_each(|file| include(file, &mut budget, &mut to.stable));
    if reader.has_tools {
        let pointers = (limited.iter())
            .map(|rule| format!("{}: {}", rule.paths.patterns.join(", "), rule.path.display()));
        let title = "Rules to read before you change a matching file";
        section(&mut to.stable, title, &budget.list(pointers));
    }
    for rule in limited.iter().filter(|rule| prompt.mentions(&rule.paths)) {
        include(rule, &mut budget, &mut to.relevant);
    }
}

/// The project's file replaces the user's. Those of other roots, and the `AGENTS.md` of each
/// directory on the way down to `cwd`, are added.
fn named_files(session: &Session, projects: &[Place]) -> Vec<Arc<Instructions>> {
    let Some((project, others)) = projects.split_first() else { return Vec::new() };
    let user = Place::of_user(session.config().get(&settings::BOOTSTRAP_DIR));
    let load = |place: &Place, name: &str| load(session, place, &place.dir.join(name), false);
    let mut found = Vec::new();
    for name in NAMES {
        found.extend(load(project, name).or_else(|| load(&user, name)));
        found.extend(others.iter().filter_map(|place| load(place, name)));
    }
    let workspace = session.workspace();
    let mut below = PathBuf::new();
    for step in workspace.cwd.strip_prefix(&workspace.project).into_iter().flatten() {
        below.push(step);
        found.extend(load(&project.join(&below), AGENTS));
    }
    found
}

/// The user's, then the projects'. A project's rule replaces the user's of the same name.
fn rules(session: &Session, projects: &[Place]) -> Vec<Arc<Instructions>> {
    let in_place = |place: Place| {
        let paths = files::entries(&place.dir).into_iter();
        let rules = (paths.filter(|path| files::has_extension(path, "md")))
            .filter_map(|path| load(session, &place, &path, true));
        place.bounded(session, rules, |rule| rule.bytes)
    };
    let local: Vec<_> =
        projects.iter().flat_map(|project| in_place(project.join(".chatcli/rules"))).collect();
    let replaced: HashSet<_> = local.iter().map(|rule| rule.path.file_name()).collect();
    let mut rules = in_place(Place::of_user(session.config().dir().join("rules")));
    rules.retain(|rule| !replaced.contains(&rule.path.file_name()));
    rules.extend(local);
    rules
}

fn load(session: &Session, place: &Place, path: &Path, is_rule: bool) -> Option<Arc<Instructions>> {
    let parse = |path: &Path| {
        let (text, real) = files::read_markdown(path)?;
        let bytes = text.len();
        let (paths, text) = if is_rule {
            let (matter, body) = front_matter::split(&text)?;
            matter.check(|key| key == "paths")?;
            (matter.list("paths"), body)
        } else {
            (Vec::new(), text.trim())
        };
        let paths = Globs::new(paths)?;
        Ok(Instructions { path: path.into(), real, text: text.into(), bytes, paths })
    };
    files::cached(session, path, parse).filter(|file| place.admits(session, path, &file.real))
}
