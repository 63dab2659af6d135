//! The original's command names that do nothing here.

/// The commands of the original's terminal, each group with what does its job here.
const TERMINAL_ONLY: [(&str, &str); 8] = [
    ("auth", "Run `chatcli auth login` in a terminal."),
    ("connect disconnect", "`chatcli acp --connect URL` reaches a remote agent."),
    ("reload", "Use `/config reload`."),
    ("clear", "`/newsession` clears the conversation."),
    ("menu", "Use `/help`."),
    ("schedule wait jobs", "Ask for it in words: the agent has a scheduler."),
    ("parked resume cancel-park park-note", "Here a wait stays in its turn, and Stop ends it."),
    (
        "update nextchunk retry retryall skipchunk exit quit model-image graph worktree hub channel gateway watch hooks lsp",
        "",
    ),
];

/// The original reserves these names too, although they are no commands of its ACP server.
const ALSO_RESERVED: &str =
    "status settings limits v reset redraw commands palette fast agents board mail";

/// The answer to a command of the original's terminal, if this is one.
pub fn refusal(name: &str) -> Option<String> {
    let (_, instead) = TERMINAL_ONLY.iter().find(|(names, _)| has_word(names, name))?;
    let refusal = format!(
        "`/{name}` is not available over the IDE connection. Type `/` to see what is. {instead}"
    );
    Some(refusal.trim_end().to_owned())
}

/// Whether the original keeps templates from taking this name.
pub fn contains(name: &str) -> bool {
    has_word(ALSO_RESERVED, name) || refusal(name).is_some()
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
