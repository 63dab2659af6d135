//! Where agents are found, and which one wins a name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::agent::Agent;
use super::limits::WithoutTools;
use crate::knowledge::files::{self, Found};
use crate::knowledge::folder::Folder;
use crate::knowledge::scan::Scan;
use crate::session::Session;
use crate::sys::{Part, Slot};

/// Other tools' folders, in a project and in the user's home. An earlier one wins a name.
const OF_OTHER_TOOLS: [(&str, &str); 5] = [
    (".claude/agents", ".claude/agents"),
    (".agents/agents", ".agents/agents"),
    (".opencode/agents", ".config/opencode/agents"),
    (".opencode/agent", ".config/opencode/agent"),
    (".gemini/agents", ".gemini/agents"),
];
/// This many small files are read in about a millisecond.
const FEW: usize = 32;

/// What the last scan found, for the picker, which must not touch the disk.
#[derive(Default)]
struct KnownAgents(Slot<Arc<[Arc<Agent>]>>);

impl Part for KnownAgents {
    type Scope = Session;
}

/// The agents as they were last found, in order of name.
pub fn known(session: &Session) -> Arc<[Arc<Agent>]> {
    session.parts.get::<KnownAgents>().0.get()
}

/// Each place where agents may be, as a folder and a path below it.
fn places<'a>(scan: &'a Scan) -> Vec<(&'a Folder, &'static str, WithoutTools)> {
    let both = |in_project, of_user, without_tools| {
        let in_projects = scan.projects.iter().map(move |project| (project, in_project));
        in_projects.chain([of_user]).map(move |(parent, dir)| (parent, dir, without_tools))
    };
    let mut places: Vec<_> =
        both(".agent/agents", (&scan.own, "agents"), WithoutTools::ThoseThatRead).collect();
    for (in_project, in_home) in OF_OTHER_TOOLS {
        places.extend(both(in_project, (&scan.home, in_home), WithoutTools::All));
    }
    places
}

/// The places that exist. This blocks.
fn folders(scan: &Scan) -> Vec<(Folder, WithoutTools)> {
    let places = places(scan).into_iter();
    places.filter_map(|(parent, dir, without)| Some((parent.existing(dir)?, without))).collect()
}

/// Where agents are looked for. This blocks.
pub fn directories(session: &Session) -> Vec<PathBuf> {
    places(&Scan::new(session)).into_iter().map(|(parent, dir, _)| parent.dir.join(dir)).collect()
}

/// Brings `known` up to date. This blocks.
pub fn refresh(session: &Session) {
    scan_for(&Scan::new(session));
}

/// Like `refresh`, if that takes next to no time. So the response that opens a session can hold
/// the picker of personas, and a large collection follows in an update. This blocks.
pub fn refresh_if_few(session: &Session) {
    let scan = Scan::new(session);
    let entries: Vec<_> = folders(&scan).iter().flat_map(|(folder, _)| folder.entries()).collect();
    if (1..=FEW).contains(&entries.len()) && !entries.iter().any(|entry| entry.is_dir()) {
        scan_for(&scan);
    }
}

/// The agents as they are on disk now, in order of name. This blocks.
pub fn scan_for(scan: &Scan) -> Vec<Arc<Agent>> {
    let mut by_name = BTreeMap::<String, Arc<Agent>>::new();
    for (folder, without_tools) in folders(scan) {
        let load =
            |file: Found| scan.load(&folder, &file, |file| Agent::parse(file, without_tools));
        let files = scan.files_below(&folder).into_iter();
        let found = files.filter(|file| files::is_markdown_but_no_readme(&file.path));
        for agent in scan.take_within_limit(&folder, found.filter_map(load), |agent| agent.bytes) {
            let winner = by_name.entry(agent.key().to_owned()).or_insert_with(|| agent.clone());
            scan.pass_over_for(&agent.path, &winner.path);
        }
    }
    let (disabled, agents): (Vec<_>, Vec<_>) =
        by_name.into_values().partition(|agent| agent.is_disabled);
    for agent in disabled {
        scan.pass_over(&agent.path, "it has `disable: true`");
    }
    scan.session.parts.get::<KnownAgents>().0.set(agents.as_slice().into());
    agents
}
