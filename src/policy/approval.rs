//! Reads and changes what the user has approved for one thread. All of it is saved with the thread.

use std::sync::Arc;

use super::confinement;
use crate::config::{ApprovalLevel, settings};
use crate::session::{Approval, Session, store};
use crate::sys::blocking;

pub fn level(session: &Session) -> ApprovalLevel {
    let chosen = session.approval.get().level;
    chosen.unwrap_or_else(|| session.config().get(&settings::APPROVAL_LEVEL))
}

/// Lists the levels that can be chosen. It is quick, and runs no probe.
pub fn offered_levels(session: &Session) -> Vec<ApprovalLevel> {
    let is_offered =
        |level: &ApprovalLevel| *level != ApprovalLevel::Sandbox || confinement::may_work(session);
    ApprovalLevel::ALL.into_iter().filter(is_offered).collect()
}

/// Sets the level at once, so that a prompt right behind the request already has it. The future
/// then proves that the sandbox works, if that was chosen. If it does not, the earlier level is put
/// back, and the error gives the cause and the fix.
pub fn set_level(
    session: &Arc<Session>,
    level: ApprovalLevel,
) -> impl Future<Output = Result<(), String>> + use<> {
    let earlier = session.approval.get().level;
    change(session, |approval| approval.level = Some(level));
    let session = session.clone();
    async move {
        if level != ApprovalLevel::Sandbox {
            return Ok(());
        }
        let probed = session.clone();
        let backend = blocking(move || confinement::backend(&probed)).await;
        if backend.is_err() && session.approval.get().level == Some(level) {
            change(&session, |approval| approval.level = earlier);
        }
        backend.map(drop)
    }
}

pub fn start_planning(session: &Arc<Session>) {
    change(session, |approval| approval.level = Some(ApprovalLevel::Plan));
}

pub fn allow_pattern(session: &Arc<Session>, pattern: String) {
    change(session, |approval| add_once(&mut approval.allowed, pattern));
}

pub fn allow_host(session: &Arc<Session>, host: String) {
    change(session, |approval| add_once(&mut approval.hosts, host));
}

/// Withdraws the allowed patterns and hosts that `is_meant` picks, and says whether there were any.
pub fn forget(session: &Arc<Session>, is_meant: impl Fn(&str) -> bool) -> bool {
    let earlier = session.approval.get();
    change(session, |approval| {
        approval.allowed.retain(|pattern| !is_meant(pattern));
        approval.hosts.retain(|host| !is_meant(host));
    });
    session.approval.get() != earlier
}

fn add_once(list: &mut Vec<String>, entry: String) {
    if !list.contains(&entry) {
        list.push(entry);
    }
}

fn change(session: &Arc<Session>, edit: impl FnOnce(&mut Approval)) {
    let mut approval = session.approval.get();
    edit(&mut approval);
    session.approval.set(approval);
    store::save_soon(session);
}
