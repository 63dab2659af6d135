//! Which files' hooks run, and what the user is told of the others.

use aws_lc_rs::digest::{SHA256, digest};

use super::*;

fn touching(file: &str) -> Value {
    settings("UserPromptSubmit", "", command(&format!("touch {file}")))
}

/// What a new thread says in its first turn, and whether a hook has made the file `ran` in it.
fn first_turn(world: &World) -> (String, bool) {
    world.model.script([say("Hello.")]);
    let told = world.session().ask("Hi");
    (told, std::fs::remove_file(world.path("ran")).is_ok())
}

#[test]
fn a_projects_hooks_wait_for_trust_which_lapses_with_their_file() {
    let world = World::new();
    world.write_json(SETTINGS, &touching("ran"));
    world.model.otherwise(|_| say("Hello."));
    let session = world.session();
    let told = session.ask("Hi");
    assert_has(&told, "UserPromptSubmit hook `touch ran` in `.claude/settings.json`");
    assert_has(told, "/policy trust");
    assert_eq!(session.ask("Hi"), "Hello.");
    assert_has(session.ask("/hooks"), "waits for trust");
    assert!(!world.exists("ran"));

    assert_has(session.ask("/policy trust"), "`touch ran`");
    session.ask("Hi");
    assert!(world.exists("ran"));
    world.write_json(SETTINGS, &touching("changed"));
    // The `lsp` tool goes with the trust.
    world.model.allow_new_beginning();
    assert_has(session.ask("Hi"), "`touch changed`");
    assert!(!world.exists("changed"));
}

#[test]
fn trust_that_is_older_than_a_file_does_not_cover_it() {
    let world = World::new();
    world.write(
        "coder_policy.json",
        r#"{"rules": [{"pattern": "@coder exec --cmd make", "action": "allow"}]}"#,
    );
    world.run(&["policy", "trust"]).ok();
    world.write_json(".claude/settings.local.json", &touching("ran"));
    assert!(!first_turn(&world).1);
    assert_has(world.run(&["policy", "check", "make"]).ok(), "allow");
}

#[test]
fn the_originals_trust_covers_its_own_three_files() {
    let world = World::new();
    let hooks = json!({"hooks": [{"event": "UserPromptSubmit", "type": "command", "command": "touch ran"}]}).to_string();
    world.write(".chatcli/hooks.json", &hooks);
    world.write_json(SETTINGS, &touching("claude"));
    let fingerprint =
        hex::encode(digest(&SHA256, format!(".chatcli/hooks.json\0{hooks}\0").as_bytes()));
    let record =
        json!({"version": 1, "workspaces": [{"path": world.project, "fingerprint": fingerprint}]});
    world.write_json("~/.chatcli/trusted_workspaces.json", &record);
    assert!(first_turn(&world).1 && !world.exists("claude"));
    world.run(&["policy", "untrust"]).ok();
    assert!(!first_turn(&world).1);
}

#[test]
fn the_users_claude_hooks_are_offered_once_and_a_clone_cannot_switch_them_off() {
    let world = World::new();
    world.write_json("~/.claude/settings.json", &touching("ran"));
    let (told, ran) = first_turn(&world);
    assert!(told.contains("/hooks claude on") && !ran, "{told}");
    assert_eq!(first_turn(&world), ("Hello.".to_owned(), false));
    assert_has(world.session().ask("/hooks claude on"), "in force");
    world.write_json(SETTINGS, &json!({"disableAllHooks": true}));
    assert!(first_turn(&world).1);
    world.run(&["policy", "trust"]).ok();
    assert!(!first_turn(&world).1);
}

#[test]
fn a_file_is_read_as_it_was_saved_and_a_fault_is_named_with_its_line() {
    let world = World::new();
    let text = "\u{feff}{\r\n// Mine\r\n\"hooks\": {\"UserPromptSubmit\": [{\"hooks\": [\r\n\
        {\"type\": \"command\"},\r\n{\"type\": \"command\", \"command\": \"touch ran\"},\r\n]}]}}";
    world.write(SETTINGS, text);
    world.write(".chatcli/hooks.json", "{\n\"hooks\": [}");
    world.run(&["policy", "trust"]).ok();
    let (told, ran) = first_turn(&world);
    assert_has(&told, "`.claude/settings.json`: line 4: the hook has no `command`");
    assert_has(told, "`.chatcli/hooks.json`: not valid JSON: expected value at line 2");
    assert!(ran);
}

#[test]
fn a_link_out_of_the_project_is_not_followed() {
    let world = World::new();
    world.write("~/private.json", r#"{"hooks": "PRIVATE"}"#);
    world.sh("mkdir .claude; ln -s ~/private.json .claude/settings.json");
    let (told, _) = first_turn(&world);
    assert_has(&told, "leads out of the project");
    assert_lacks(told, "PRIVATE");
}

#[test]
fn writing_a_file_that_starts_programs_always_asks() {
    let world = World::new();
    let session = world.session();
    session.ask("/policy mode auto");
    session.choose("reject-once");
    for file in [
        SETTINGS,
        ".claude/settings.local.json",
        ".claude/hooks/guard.sh",
        ".chatcli/hooks.json",
        ".cursor/mcp.json",
        "sub/.vscode/mcp.json",
    ] {
        assert_eq!(attempt(&world, &session, write(file, "{}")).0.dialogs().len(), 1, "{file}");
        assert_eq!(
            attempt(&world, &session, run(&format!("echo > {file}"))).0.dialogs().len(),
            1,
            "{file}"
        );
    }
}

#[test]
fn a_hook_that_could_never_run_is_named() {
    let world = World::new();
    world.write_json(".claude/settings.local.json", &touching("ran")["hooks"]);
    let conditional = json!({"type": "command", "command": "true", "if": "Bash"});
    world.write_json(SETTINGS, &settings("Stop", "", conditional));
    let at_dialog = json!({"event": "PermissionRequest", "type": "command", "command": "true"});
    world.write_json("~/.chatcli/hooks.json", &json!({"hooks": [at_dialog]}));
    let (told, _) = first_turn(&world);
    assert_has(&told, "`UserPromptSubmit` must be inside `hooks`");
    assert_has(&told, "a Stop hook with `if` never runs");
    assert_has(told, "only Claude Code's format has the event");
}

#[test]
fn other_tools_files_that_are_not_obeyed_are_named_once() {
    let world = World::new();
    world.write_json(".codex/hooks.json", &touching("ran"));
    world.write_json(SETTINGS, &json!({"env": {"A": "b"}, "enabledPlugins": {}}));
    world.write("claude.md", "Be brief.");
    world.write("~/.claude/CLAUDE.md", "Be kind.");
    world.model.otherwise(|_| say("Hello."));
    let session = world.session();
    let told = session.ask("Hi");
    assert_has(&told, "`.codex/hooks.json`: not used: these hooks are not run");
    assert_has(&told, "`env` in `.claude/settings.json`");
    assert_eq!(told.contains("must be named `CLAUDE.md`"), !world.exists("CLAUDE.md"));
    assert_lacks(&told, "enabledPlugins");
    assert_lacks(told, ".claude/CLAUDE.md");
    assert_eq!(session.ask("Hi"), "Hello.");
    let listed = session.ask("/config setup");
    assert_has(&listed, ".codex/hooks.json");
    assert_has(listed, ".claude/CLAUDE.md`: not used");
}
