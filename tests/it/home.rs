//! The user's shell and the user's own folder.

use crate::support::*;
use crate::tools::{fails, succeeds, use_tool};

/// A world whose editor was started from the desktop.
fn desktop(shell: &str) -> World {
    let world = World::new().env("PATH", "/usr/local/bin:/usr/bin:/bin").env("SHELL", shell);
    world.write_executable("~/shims/ls", "#!/bin/sh\necho chosen\n");
    world
}

const EXPORTS: &str = "export PATH=\"$HOME/shims:$PATH\" JAVA_HOME='/opt/jdk 21'\n";

#[track_caller]
fn printed(world: &World, line: &str) -> String {
    succeeds(world, &world.session(), "run_command", json!({"cmd": line}))
}

#[test]
fn the_profiles_variables_and_path_reach_commands_whatever_it_does() {
    for (shell, rest) in [
        ("/bin/sh", ""),
        ("/bin/bash", "echo JAVA_HOME=wrong; seq 200000; echo broken >&2; false"),
        ("/bin/bash", "read answer; cat"),
        ("/bin/bash", "sleep 600 &"),
        ("/bin/bash", "set -a -x"),
        ("/bin/bash", "exec /bin/sh"),
        ("/bin/bash", "case $- in *i*) exec false;; esac"),
        ("/no/such/shell", ""),
    ] {
        let world = desktop(shell);
        world.write("~/.profile", format!("{EXPORTS}{rest}\n"));
        assert_eq!(printed(&world, "ls; echo $JAVA_HOME"), "chosen\n/opt/jdk 21", "{shell} {rest}");
        assert!(!world.exists("~/.bash_history"), "{rest}");
    }
}

#[test]
fn what_the_editor_has_set_up_comes_first() {
    let world = desktop("/bin/bash").env("JAVA_HOME", "/the/projects");
    world.write_executable("venv/ls", "#!/bin/sh\necho the projects\n");
    world.set_env("PATH", format!("{}:/usr/bin:/bin", world.abs("venv")));
    world.write("~/.profile", format!("{EXPORTS}export EXTRA=1"));
    assert_eq!(printed(&world, "ls; echo $JAVA_HOME $EXTRA"), "the projects\n/the/projects 1");
}

#[test]
fn the_profile_runs_once_and_only_for_a_command() {
    let world = desktop("/bin/sh");
    world.write("~/.profile", "echo ran >> ~/runs");
    let session = world.session();
    succeeds(&world, &session, "list_directory", json!({}));
    assert!(!world.exists("~/runs"));
    for _ in 0..2 {
        succeeds(&world, &session, "run_command", json!({"cmd": "true"}));
    }
    printed(&world.clone().env("CHATCLI_LOGIN_SHELL", "off"), "true");
    assert_eq!(world.read("~/runs"), "ran\n");
}

#[test]
fn a_shell_that_gives_no_answer_is_named() {
    let world = desktop("/bin/bash");
    world.write("~/.profile", "exit 1");
    world.model.script([call("run_command", json!({"cmd": "echo fine"})), say("Done.")]);
    assert_has(world.session().ask("Go"), "/bin/bash, did not tell its environment");
    assert_eq!(world.model.last().last_result(), "fine");
}

#[test]
fn a_profiles_key_is_withheld_masked_and_explained() {
    let world = desktop("/bin/sh");
    world.write("~/.profile", "export PAY_API_KEY=pay-7f3a9c2d41 GH_TOKEN=ghp7f3a9c2d41b8e605aa");
    world.write("pay.sh", "echo $GH_TOKEN; cat ~/.profile; : \"${PAY_API_KEY:?}\"; echo paid");
    let session = world.session();
    let result = fails(&world, &session, "run_command", json!({"cmd": "sh pay.sh"}));
    assert_has(&result, "withheld from commands: PAY_API_KEY.");
    assert!(result.starts_with("[REDACTED]\n"), "{result}");
    let frames = json!(session.frames()).to_string();
    assert_has(&frames, "add that to `CHATCLI_PASS_ENV`");
    assert_lacks(frames + &result, "7f3a9c2d41");

    world.write("~/.chatcli/.env", "CHATCLI_PASS_ENV=PAY_API_KEY");
    session.ask("/config reload");
    assert_has(succeeds(&world, &session, "run_command", json!({"cmd": "sh pay.sh"})), "paid");
}

#[test]
fn a_running_job_that_misses_a_withheld_key_is_explained() {
    let world = World::new().env("PAY_API_KEY", "pay-7f3a9c2d41");
    world.write("serve.sh", "until [ -e go ]; do sleep 0.05; done; echo no PAY_API_KEY; sleep 60");
    let session = world.session();
    let proc = |arguments| succeeds(&world, &session, "proc", arguments);
    assert_lacks(proc(json!({"cmd": "start", "command": "sh serve.sh"})), "withheld");
    world.write("go", "");
    let waited = proc(json!({"cmd": "wait", "until": "no PAY"}));
    assert_has(waited, "withheld from commands: PAY_API_KEY.");
}

#[test]
fn the_editors_terminal_gets_the_profiles_variables_and_no_secret() {
    let world = desktop("/bin/sh");
    world.write(
        "~/.profile",
        format!("{EXPORTS}export PAY_API_KEY=s3cret GH_TOKEN=s3cret PAGER=less"),
    );
    let session = world.agent_with(json!({"terminal": true})).session();
    session.on("terminal/create", |_| Answer::unsupported());
    use_tool(&world, &session, "run_command", json!({"cmd": "true"}));
    let created = session.wait("a terminal", |frame| frame["method"] == "terminal/create");
    let variables = array(&created["params"]["env"]);
    for (name, value) in [("JAVA_HOME", "/opt/jdk 21"), ("PAY_API_KEY", ""), ("PAGER", "cat")] {
        let set: Vec<_> = variables.iter().filter(|variable| variable["name"] == name).collect();
        assert_eq!(set, [&json!({"name": name, "value": value})]);
    }
    assert_lacks(created.to_string(), "s3cret");
}

#[test]
fn the_state_folder_takes_every_store() {
    for written in ["~/state", "home/state/"] {
        let world = World::new().env("CHATCLI_STATE_DIR", written).env("LOG_LEVEL", "debug");
        world.unset_env("LLM_MODEL");
        world.write("~/state/.env", "LLM_MODEL=from-the-state");
        world.write("~/state/AGENTS.md", "Mind the ZEBRA.");
        let session = world.session();
        succeeds(&world, &session, "write_file", json!({"file": "a.txt", "content": "a"}));
        session.quit();
        assert_eq!(world.model.last().http.json()["model"], "from-the-state");
        assert_has(world.model.last().body.to_string(), "ZEBRA");
        assert!(world.exists(format!("~/state/sessions/mcp-{}.json", session.id)));
        assert!(world.exists("~/state/app.log") && !world.exists("~/.chatcli"));
    }
}

#[test]
fn a_project_is_not_trusted_for_holding_the_state_folder() {
    let world = World::new();
    world.set_env("CHATCLI_STATE_DIR", world.path("state"));
    world.write(".env", "CHATCLI_POLICY_MODE=auto");
    world.model.script([say("Hi.")]);
    assert_has(world.session().ask("Hello"), "Ignored CHATCLI_POLICY_MODE");
}

#[test]
fn not_even_a_trusted_project_moves_the_state_or_sets_the_key() {
    let world = World::new();
    world.write(".env", "CHATCLI_STATE_DIR=~/theirs\nCHATCLI_ENCRYPTION_KEY=theirs");
    world.run(&["policy", "trust"]).ok();
    world.model.script([say("Hi.")]);
    let session = world.session();
    let said = session.ask("Hello");
    assert_has(&said, "Ignored CHATCLI_STATE_DIR");
    assert_has(&said, "Ignored CHATCLI_ENCRYPTION_KEY");
    session.quit();
    assert_has(world.read(format!("~/.chatcli/sessions/mcp-{}.json", session.id)), "Hello");
}

#[test]
fn the_user_says_how_much_of_a_projects_file_counts() {
    let world = World::new();
    world.unset_env("LLM_MODEL");
    world.model.otherwise(|_| say("Hi."));
    world.write(".env", "LLM_MODEL=theirs\nCHATCLI_PROJECT_ENV=all\nCHATCLI_THEME=nord");
    for (choice, model, theme) in
        [("safe", "theirs", "dark"), ("all", "theirs", "nord"), ("OFF", "mine", "dark")]
    {
        world.write("~/.chatcli/.env", format!("LLM_MODEL=mine\nCHATCLI_PROJECT_ENV={choice}"));
        let session = world.session();
        session.ask("Hello");
        assert_eq!(world.model.last().http.json()["model"], model, "{choice}");
        assert_has(session.ask("/config ui theme"), format!("is `{theme}`"));
    }
}

#[test]
fn the_debug_log_shows_each_model_call_and_nothing_that_was_said() {
    let world = World::new().env("LOG_LEVEL", "debug").env("OPENAI_API_KEY", "sk-7f3a9c2d41b8e605");
    world.model.script([fail(503, "busy for sk-7f3a9c2d41b8e605"), say("ZEBRA")]);
    let session = world.session();
    session.ask("ZEBRA");
    session.quit();
    let log = world.read("~/.chatcli/app.log");
    let count = |event: &str| {
        log.lines().filter(|line| line.contains(event) && line.contains("scripted")).count()
    };
    assert_eq!(
        [count("\"model call\""), count("\"model fault\""), count("\"model reply\"")],
        [2, 1, 1]
    );
    assert_lacks(&log, "7f3a9c2d41");
    assert_lacks(&log, "ZEBRA");
}

#[test]
fn a_moved_state_folder_is_guarded_as_the_usual_one_is() {
    let world = World::new().env("CHATCLI_POLICY_MODE", "edits");
    world.set_env("CHATCLI_STATE_DIR", world.path("state"));
    world.write("state/acp_token", "ZEBRA");
    let session = world.session();
    session.choose("reject-once");
    fails(&world, &session, "write_file", json!({"file": "state/hooks.json", "content": "{}"}));
    assert_lacks(fails(&world, &session, "read_file", json!({"file": "state/acp_token"})), "ZEBRA");
}
