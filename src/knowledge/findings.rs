//! Lists the instruction files, rules, skills and agents that a session finds, for a report.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::budget::Budget;
use super::instructions::{self, Instructions};
use super::scan::Scan;
use super::{agents, skills};
use crate::config::settings;
use crate::session::Session;
use crate::text;
use crate::trust::{Finding, Standing};

/// Each file that is in force, and each that is not with the reason. This blocks.
pub fn findings(session: &Session) -> Vec<Finding> {
    let scan = Scan::survey(session);
    let mut findings = Vec::new();
    let mut add = |kind, in_force: Vec<(PathBuf, String)>| {
        let in_force = in_force.into_iter().map(|(file, what)| (file, what, Standing::InForce));
        let left_out = scan.take_left_out().into_iter();
        let left_out = left_out.map(|(file, standing)| (file, String::new(), standing));
        // Imports can lead to one file twice, and a project can be the user's home.
        let mut listed = HashSet::new();
        for (file, what, standing) in in_force.chain(left_out) {
            if listed.insert(file.clone()) {
                findings.push(Finding { kind, file, what, standing });
            }
        }
    };
    let mut budget = Budget::of(&session.config(), &settings::INSTRUCTIONS_BUDGET);
    let mut describe = |file: &Arc<Instructions>| (file.path.clone(), file.describe(&mut budget));
    add("Instructions", instructions::standing(&scan).iter().map(&mut describe).collect());
    add("Rules", instructions::rules(&scan).iter().map(&mut describe).collect());
    let skills = skills::scan_for(&scan).into_iter();
    add("Skills", skills.map(|skill| (skill.path.clone(), text::code(&skill.name))).collect());
    let agents = agents::scan_for(&scan).into_iter();
    add("Agents", agents.map(|agent| (agent.path.clone(), text::code(&agent.name))).collect());
    findings
}
