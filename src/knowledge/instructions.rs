//! `AGENTS.md`, its siblings, and rules.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::assembled::{Assembled, Recipient, add_section};
use super::budget::Budget;
use super::files;
use super::folder::{Folder, may_send};
use super::prompt::{Globs, Prompt};
use crate::config::settings;
use crate::session::{Section, Session};
use crate::text::front_matter;

const AGENTS: &str = "AGENTS.md";
const NAMES: [&str; 5] = [AGENTS, "SOUL.md", "USER.md", "IDENTITY.md", "RULES.md"];

/// One instruction file or rule, parsed.
struct Instructions {
    /// Where it was found.
    path: PathBuf,
    /// Where that path leads, with links resolved.
    real: PathBuf,
    /// Its text without the front matter.
    text: String,
    /// The size of the whole file.
    bytes: usize,
    /// If there are any, it applies only to these files.
    paths: Globs,
}

/// Adds the files that always apply to the stable text, and the rules that the prompt calls up.
pub fn add(session: &Session, recipient: &Recipient, prompt: &Prompt, assembled: &mut Assembled) {
    let config = session.config();
    let projects = Folder::projects(&session.workspace());
    let mut found = Vec::new();
    if config.get(&settings::BOOTSTRAP) {
        found.extend(named_files(session, &projects));
    }
    found.extend(rules(session, &projects));
    let mut seen = HashSet::new();
    found.retain(|file| may_send(session, recipient, &file.path, &file.real));
    // Links can lead to one file under several names.
    found.retain(|file| seen.insert(file.real.clone()));

    let mut budget =
        Budget::of(&config, &settings::INSTRUCTIONS_BUDGET).within(recipient.free_bytes / 3);
    let include = |file: &Instructions, budget: &mut Budget, to: &mut Vec<Section>| {
        let text = budget.cut(&file.text);
        let path = file.path.display();
        if text.len() < file.text.len() {
            session.notify(format!("`{path}` was cut short to fit {}.", budget.limit()));
        }
        add_section(to, &format!("Instructions from {path}"), text);
    };
    let (general, limited): (Vec<_>, Vec<_>) =
        found.iter().partition(|file| file.paths.patterns.is_empty());
    for file in general {
        include(file, &mut budget, &mut assembled.stable);
    }
    if recipient.has_tools {
        let pointers = (limited.iter())
            .map(|rule| format!("{}: {}", rule.paths.patterns.join(", "), rule.path.display()));
        let title = "Rules to read before you change a matching file";
        add_section(&mut assembled.stable, title, &budget.list(pointers));
    }
    for rule in limited.iter().filter(|rule| prompt.mentions(&rule.paths)) {
        include(rule, &mut budget, &mut assembled.relevant);
    }
}

/// The project's file replaces the user's. Those of other roots, and the `AGENTS.md` of each
/// directory on the way down to `cwd`, are added.
fn named_files(session: &Session, projects: &[Folder]) -> Vec<Arc<Instructions>> {
    let Some((project, others)) = projects.split_first() else { return Vec::new() };
    let user = Folder::of_user(session.config().get(&settings::BOOTSTRAP_DIR));
    let load =
        |folder: &Folder, name: &str| load(session, folder, &folder.dir.join(name), Format::Plain);
    let mut found = Vec::new();
    for name in NAMES {
        found.extend(load(project, name).or_else(|| load(&user, name)));
        found.extend(others.iter().filter_map(|folder| load(folder, name)));
    }
    let workspace = session.workspace();
    let mut below = PathBuf::new();
    for step in workspace.cwd.strip_prefix(&workspace.project).into_iter().flatten() {
        below.push(step);
        found.extend(load(&project.join(&below), AGENTS));
    }
    found
}

/// Gives the user's rules, then the projects'. A project's rule replaces the user's of the same name.
fn rules(session: &Session, projects: &[Folder]) -> Vec<Arc<Instructions>> {
    let in_folder = |folder: Folder| {
        let paths = files::entries(&folder.dir).into_iter();
        let rules = (paths.filter(|path| files::has_extension(path, "md")))
            .filter_map(|path| load(session, &folder, &path, Format::Rule));
        folder.take_within_limit(session, rules, |rule| rule.bytes)
    };
    let local: Vec<_> =
        projects.iter().flat_map(|project| in_folder(project.join(".chatcli/rules"))).collect();
    let replaced: HashSet<_> = local.iter().map(|rule| rule.path.file_name()).collect();
    let mut rules = in_folder(Folder::of_user(session.config().dir().join("rules")));
    rules.retain(|rule| !replaced.contains(&rule.path.file_name()));
    rules.extend(local);
    rules
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// All of the file is text for the model.
    Plain,
    /// Its front matter may limit it to some paths.
    Rule,
}

fn load(
    session: &Session,
    folder: &Folder,
    path: &Path,
    format: Format,
) -> Option<Arc<Instructions>> {
    let parse = |path: &Path| {
        let (text, real) = files::read_markdown(path)?;
        let bytes = text.len();
        let (paths, text) = if format == Format::Rule {
            let (matter, body) = front_matter::split(&text)?;
            matter.check(|key| key == "paths")?;
            (matter.list("paths"), body)
        } else {
            (Vec::new(), text.trim())
        };
        let paths = Globs::new(paths)?;
        Ok(Instructions { path: path.into(), real, text: text.into(), bytes, paths })
    };
    files::cached(session, path, parse).filter(|file| folder.admits(session, path, &file.real))
}
