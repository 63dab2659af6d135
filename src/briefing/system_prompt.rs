//! Writes out a system prompt.

use crate::session::{History, Mode, Session};
use crate::tools::Tool;

/// The mode's own prompt, followed by the history's briefing. What differs least between
/// conversations comes first, so that they can share a provider's cache.
pub fn system_prompt(mode: Mode, session: &Session, history: &History, tools: &[Tool]) -> String {
    let workspace = session.workspace();
    let mut system = mode.spec().prompt.to_owned();
    let is_offered = |name: &str| tools.iter().any(|tool| tool.spec.name == name);
    for rule in mode.spec().rules.iter().filter(|rule| rule.applies(is_offered)) {
        system += &format!("\n- {}", rule.text);
    }
    system +=
        &format!("\n\nWorking directory: {} ({})\n", workspace.cwd.display(), std::env::consts::OS);
    for dir in &workspace.additional {
        system += &format!("Also in the project: {}\n", dir.display());
    }
    if let Some(other) = history.briefing().and_then(|briefing| briefing.moved_from.as_ref()) {
        system += &format!(
            "Earlier messages were written in another working directory, {other}. What they say \
             of files may not hold here.\n"
        );
    }
    system.push('\n');
    if let Some(instructions) = session.editor_instructions.get() {
        system += &format!("# Instructions from the user's editor\n\n{instructions}\n\n");
    }
    if let Some(briefing) = history.briefing() {
        system.extend(briefing.sections.iter().map(ToString::to_string));
        if mode.acts() {
            system += &briefing.surroundings;
        }
    }
    system.truncate(system.trim_end().len());
    system
}
