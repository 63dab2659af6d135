//! Puts the set-up in force as its files are now, and tells the user what is left out.

use std::sync::{Arc, OnceLock};

use super::survey::{described, of_claude_files};
use super::unread;
use crate::policy::{self, SetupFile};
use crate::session::Session;
use crate::sys::{self, Part, Slot};
use crate::tools::language_servers;
use crate::trust::consent::{self, Consent};
use crate::trust::{Finding, Standing};
use crate::turn::Turn;
use crate::{hooks, mcp, text};

/// Of more faults than this, or more things that wait for trust, the first are named.
const MOST_NAMED: usize = 10;

/// It is set once the turn has read the files.
#[derive(Default)]
struct HasReloaded(OnceLock<()>);

impl Part for HasReloaded {
    type Scope = Turn;
}

/// Whether the project has been searched for files that we do not read, which a thread does once.
#[derive(Default)]
struct HasSoughtUnreadFiles(Slot<bool>);

impl Part for HasSoughtUnreadFiles {
    type Scope = Session;
}

/// Reads the files and the logins, the first time that a turn calls it.
pub async fn reload_once(turn: &Turn) {
    if turn.parts.get::<HasReloaded>().0.get().is_none() {
        let turn = turn.clone();
        sys::blocking(move || reload_once_on_this_thread(&turn)).await;
    }
}

/// Like `reload_once`. This blocks.
pub fn reload_once_on_this_thread(turn: &Turn) {
    turn.parts.get::<HasReloaded>().0.get_or_init(|| {
        turn.read_logins();
        tell(&turn.session, &read(&turn.session));
    });
}

/// Reads the files again, and says what they hold. The user is told nothing.
pub async fn reload_now(session: &Arc<Session>) -> Vec<Finding> {
    let session = session.clone();
    sys::blocking(move || read(&session)).await
}

/// Puts the hooks, servers and trust that the files name in force, and says what they hold. This
/// blocks.
fn read(session: &Arc<Session>) -> Vec<Finding> {
    language_servers::note_trust(session);
    let claude_files = SetupFile::of_claude_code(session);
    let mut findings = hooks::reload(session, &claude_files);
    findings.extend(of_claude_files(session, &claude_files));
    let servers = mcp::ProjectServers::read(session, &claude_files);
    mcp::follow_project(session, servers.specs);
    findings.extend(servers.findings);
    findings
}

/// Tells the user what is broken, not trusted or not used. This blocks.
fn tell(session: &Session, findings: &[Finding]) {
    let faults = findings.iter().filter_map(|finding| match &finding.standing {
        Standing::Broken(fault) => Some(format!("{}: {fault}.", described(session, finding))),
        _ => None,
    });
    for fault in first_few(faults.collect()) {
        session.notify_to_act(fault);
    }
    tell_what_waits_for_trust(session, findings);
    if !session.parts.get::<HasSoughtUnreadFiles>().0.replace(true) {
        tell_what_is_unread(session);
    }
    if findings.iter().any(|finding| matches!(finding.standing, Standing::Unused(_))) {
        offer_other_products_files(session, findings);
    }
}

fn tell_what_waits_for_trust(session: &Session, findings: &[Finding]) {
    let waiting: Vec<_> =
        findings.iter().filter(|finding| finding.standing == Standing::WaitsForTrust).collect();
    if waiting.is_empty() {
        return;
    }
    let workspace = session.workspace();
    let is_of_root = |finding: &&Finding| {
        finding.file.starts_with(&workspace.project) && !finding.file.starts_with(&workspace.cwd)
    };
    let how = if waiting.iter().any(is_of_root) {
        format!("run `chatcli policy trust` in {}", text::code(workspace.project.display()))
    } else {
        "run `/policy trust` or `chatcli policy trust`".to_owned()
    };
    let listed = first_few(waiting.iter().map(|finding| described(session, finding)).collect());
    session.notify_to_act(format!(
        "These are not used, as this project is not trusted as its files are now. If it is yours, {how}.\n\n{}",
        text::list(listed)
    ));
}

/// The files in the user's home would be named in every thread, so only a survey lists those. This blocks.
fn tell_what_is_unread(session: &Session) {
    let findings = unread::of_project(session, &SetupFile::of_claude_code(session));
    let line =
        |finding: &Finding| format!("{}: {}.", described(session, finding), finding.standing);
    if !findings.is_empty() {
        let listed = text::list(first_few(findings.iter().map(line).collect()));
        session.notify(format!("This project has set-up for other tools.\n\n{listed}"));
    }
}

/// Each file is offered once, in whichever thread first finds it. This blocks.
fn offer_other_products_files(session: &Session, findings: &[Finding]) {
    let dir = session.config().dir();
    for file in [policy::users_claude_file(session), policy::users_cursor_file(session)] {
        let unused = findings.iter().find_map(|finding| match &finding.standing {
            Standing::Unused(reason) if finding.file == file => Some((finding.kind, reason)),
            _ => None,
        });
        if let Some((kind, reason)) = unused
            && consent::get(&dir, &file).is_none()
        {
            let shown = text::code(file.display());
            session.notify_to_act(format!("{kind} in {shown} are not used: {reason}."));
            if let Err(error) = consent::set(&dir, &file, Consent::Withheld) {
                tracing::warn!(%error, "an offer was not recorded, so it will be made again");
            }
        }
    }
}

fn first_few(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_NAMED {
        let unnamed = lines.split_off(MOST_NAMED).len();
        lines.push(format!("There are {unnamed} more, which `/config` lists."));
    }
    lines
}
