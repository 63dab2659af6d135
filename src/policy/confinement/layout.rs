//! Decides what a confined command may read and write.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::policy::paths::{Paths, VENDORED};
use crate::policy::rules::Rules;
use crate::policy::{git, places};
use crate::sandbox::{Access, Backend, Layout};
use crate::session::Session;

/// Before each command, this many of the project's entries are searched for secrets, nearest first.
const MAX_ENTRIES: usize = 100_000;
/// A key below one of these is one that the project's tests need, and no secret of the user's.
const TEST_FOLDERS: [&str; 7] =
    ["test", "tests", "testdata", "fixtures", "__tests__", "spec", "examples"];
/// These are big, and hold only what tools make.
const GENERATED: [&str; 3] = ["__pycache__", ".next", ".gradle"];

/// This blocks.
pub fn for_session(session: &Session, backend: &Backend) -> Layout {
    let config = session.config();
    let workspace = session.workspace();
    let paths = Paths::new(session);
    let rules = Rules::load(session);
    let mut layout = Layout::default();
    let mut add = |path: &Path, access| {
        if let Ok(real) = path.canonicalize() {
            layout.add(real, access);
        }
    };

    // These may be in a folder that the sandbox replaces or hides, such as `/tmp`.
    let programs = std::env::split_paths(config.child_var("PATH").unwrap_or_default());
    // A command could replace a folder of the project with a link into a hidden one.
    let is_outside = |folder: &PathBuf| {
        !folder
            .ancestors()
            .any(|above| above.canonicalize().is_ok_and(|real| workspace.contains(&real)))
    };
    let needed =
        programs.filter(|folder| folder.is_absolute()).filter(is_outside).chain(paths.open.clone());
    needed.chain([config.home().to_owned()]).for_each(|path| add(&path, Access::Readable));
    if !backend.has_namespaces() {
        add(&std::env::temp_dir(), Access::Writable);
    }

    for root in &workspace.roots {
        add(root, Access::Writable);
        git::own_directories(root).iter().for_each(|folder| add(folder, Access::Writable));
        if backend.protects_inside_roots() {
            git::make_hooks_directory(root);
            secrets_below(root, &paths, session).iter().for_each(|file| add(file, Access::Hidden));
        }
    }

    let start_up = places::START_UP.iter().map(|name| config.home().join(name));
    let guarded = paths.guarded().into_iter().filter(|path| !paths.is_environment(path));
    for path in start_up.chain(guarded).chain(rules.write_denied_paths()) {
        add(&path, Access::Protected);
    }

    let credentials = places::CREDENTIALS.iter().map(|name| config.home().join(name));
    let system = places::SYSTEM_CREDENTIALS.iter().map(PathBuf::from);
    let own = paths
        .logins
        .iter()
        .cloned()
        .chain(config.files.clone())
        .chain([config.dir(), config.home().join(".chatcli")]);
    for path in credentials.chain(system).chain(own).chain(rules.read_denied_paths()) {
        add(&path, Access::Hidden);
    }
    layout
}

fn secrets_below(root: &Path, paths: &Paths, session: &Session) -> Vec<PathBuf> {
    let mut secrets = Vec::new();
    let mut examined = 0;
    let mut pending = VecDeque::from([root.to_owned()]);
    while let Some(folder) = pending.pop_front() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            examined += 1;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !VENDORED.contains(&&*name) && !GENERATED.contains(&&*name) {
                    pending.push_back(entry.path());
                }
                continue;
            }
            let name = name.to_ascii_lowercase();
            let may_be_secret = places::is_credentials_name(&name)
                || name == ".npmrc"
                || places::is_key_name(&name);
            if may_be_secret && paths.is_secret(&entry.path()) && !is_test_key(root, &folder, &name)
            {
                secrets.push(entry.path());
            }
        }
        if examined > MAX_ENTRIES {
            session.notify(format!(
                "The sandbox hides the secret files among the {MAX_ENTRIES} entries nearest to {}, \
                 and does not look further. A `deny` rule for reading hides a deeper one.",
                root.display()
            ));
            break;
        }
    }
    secrets
}

fn is_test_key(root: &Path, folder: &Path, name: &str) -> bool {
    let mut folders = folder.strip_prefix(root).unwrap_or(folder).iter();
    places::is_key_name(name) && folders.any(|part| TEST_FOLDERS.iter().any(|test| part == *test))
}
