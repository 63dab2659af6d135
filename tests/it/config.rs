//! `/config`.

use crate::support::*;

#[test]
fn sections_show_values_and_sources_but_no_secret() {
    let world =
        World::new().env("XAI_API_KEY", "xai-planted-secret").env("CHATCLI_ACP_RUN_LOCK", "off");
    let session = world.session();
    let all = session.ask("/config all") + &session.ask("/config");
    for part in [
        "`XAI_API_KEY`: set (from the environment)",
        "Not set up: Anthropic (`ANTHROPIC_API_KEY`)",
        "`off` (from the environment)",
        "`200` (default)",
    ] {
        assert_has(&all, part);
    }
    assert_lacks(all, "planted");
    assert_has(session.ask("/config Hub"), "not used here");
    assert_has(session.ask("/config general"), "LOG_LEVEL");
    assert_has(session.ask("/config nonsense"), "Usage:");
}

#[test]
fn reload_reads_the_env_file_again() {
    let world = World::new();
    world.model.script([say("Hi.")]);
    world.unset_env("LLM_MODEL");
    let session = world.session();
    world.write("~/.chatcli/.env", "LLM_MODEL=fresh-model\n");
    assert_has(session.ask("/config reload"), "fresh-model");
    session.ask("hello");
    assert_eq!(world.model.last().http.json()["model"], "fresh-model");
}

#[test]
fn the_theme_belongs_to_one_session() {
    let world = World::new();
    let agent = world.agent();
    let (one, other) = (agent.session(), agent.session());
    one.ask("/config ui theme Nord");
    assert_has(one.ask("/config ui"), "`nord` (from this thread)");
    assert_has(other.ask("/config ui theme"), "is `dark`");
    assert_has(one.ask("/config ui theme plaid"), "no theme `plaid`");
}
