//! The original's command names that do nothing here. A user's template or skill may take them.

use std::sync::Arc;

use super::built_in::REGISTRY;
use super::listing;
use crate::session::Session;

/// The commands of the original's terminal, each group with what does its job here.
const TERMINAL_ONLY: [(&str, &str); 7] = [
    ("auth", "Run `chatcli auth login` in a terminal."),
    ("connect disconnect", "`chatcli acp --connect URL` reaches a remote agent."),
    ("reload", "Use `/config reload`."),
    ("menu", "Use `/help`."),
    (
        "schedule wait",
        "Ask for it in words: the agent has a scheduler, and `/jobs` lists its work.",
    ),
    ("parked resume cancel-park park-note", "Here a wait stays in its turn, and Stop ends it."),
    (
        "update nextchunk retry retryall skipchunk exit quit model-image graph worktree hub channel gateway watch lsp",
        "",
    ),
];

/// The answer to a command of the original's terminal, if this is one and no skill has its name.
pub async fn refusal(session: &Arc<Session>, name: &str) -> Option<String> {
    let has_it = |names: &str| names.split(' ').any(|listed| listed == name);
    let (_, instead) = TERMINAL_ONLY.iter().find(|(names, _)| has_it(names))?;
    if listing::is_skill(session, &REGISTRY, name).await {
        return None;
    }
    let refusal = format!(
        "`/{name}` is not available over the IDE connection. Type `/` to see what is. {instead}"
    );
    Some(refusal.trim_end().to_owned())
}
