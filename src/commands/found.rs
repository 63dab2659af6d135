//! The part of `/config` that lists the set-up which was found, and whether it is obeyed.

use std::sync::Arc;

use super::registry::Registry;
use super::templates;
use crate::session::Session;
use crate::trust::{Finding, Standing};
use crate::{knowledge, setup, sys, text};

/// Lists at most `most` findings of each kind, first those that are not in force.
pub async fn report(session: &Arc<Session>, registry: &'static Registry, most: usize) -> String {
    let owner = session.clone();
    let mut findings = sys::blocking(move || {
        let mut findings = knowledge::findings(&owner);
        findings.extend(templates::findings(&owner, registry));
        findings.extend(setup::survey(&owner));
        findings
    })
    .await;
    if findings.is_empty() {
        return "No instructions, skills, templates or hooks were found. `/init` writes an AGENTS.md."
            .to_owned();
    }
    findings.sort_by_key(|finding| (finding.kind, finding.standing == Standing::InForce));
    let of_one_kind = |findings: &[Finding]| {
        let lines = findings.iter().take(most).map(|finding| describe(session, finding));
        let rest = findings.len().saturating_sub(most);
        let more = (rest > 0).then(|| format!("and {rest} more, which `/config setup` lists"));
        format!("**{}**\n\n{}", findings[0].kind, text::list(lines.chain(more)))
    };
    let kinds = findings.chunk_by(|one, next| one.kind == next.kind).map(of_one_kind);
    let waits = findings.iter().any(|finding| finding.standing == Standing::WaitsForTrust);
    let advice = waits.then(|| "`/policy trust` puts in force what waits for trust.".to_owned());
    text::paragraphs(kinds.chain(advice))
}

fn describe(session: &Session, finding: &Finding) -> String {
    let sign = if finding.standing == Standing::InForce { "" } else { "⚠️ " };
    format!("{sign}{}: {}", setup::described(session, finding), finding.standing)
}
