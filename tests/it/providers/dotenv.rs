//! `.env` files: their syntax, their order, and what a project's may set.

use super::request_after;
use crate::support::*;

fn without_a_model() -> World {
    let world = World::new();
    world.unset_env("LLM_MODEL");
    world
}

#[test]
fn a_file_reads_as_it_was_meant() {
    let cases = [
        ("\u{feff}LLM_MODEL=a\r\n\r\n", "a"),
        ("X=1\rLLM_MODEL=a\r", "a"),
        ("  export\tLLM_MODEL = \"a b\" # why", "a b"),
        ("LLM_MODEL: 'a $X \\'", "a $X \\"),
        ("LLM_MODEL=a#b # why", "a#b"),
        ("X=x\nLLM_MODEL=\"${X}-$X-\\$X-$NONE-$5-\\\"-$\"", "x-x-$X--$5-\"-$"),
        ("LLM_MODEL=old\n# LLM_MODEL=no\nLLM_MODEL=llama3:8b", "llama3:8b"),
        ("PEM=\"one\nLLM_MODEL=no\n\"\nOPENAI_MODEL=a", "a"),
        ("X=\"unclosed\nLLM_MODEL=\"a\"", "a"),
    ];
    let world = without_a_model();
    for (text, model) in cases {
        world.write("~/.chatcli/.env", text);
        assert_eq!(request_after(&world, &[]).model, model, "{text:?}");
    }
}

#[test]
fn a_bad_line_is_reported_unquoted_and_the_others_count() {
    let world = without_a_model();
    let doubling = "X=$X$X$X$X\n".repeat(30);
    world.write("~/.chatcli/.env", format!("X=\"a\nb\"\nsk-pasted-alone\n{doubling}LLM_MODEL=a"));
    world.model.script([say("Hi.")]);
    let text = world.session().ask("Hello");
    assert_has(&text, ".env: line 3 was skipped");
    assert_has(&text, "grow past");
    assert_lacks(&text, "sk-pasted-alone");
    assert_eq!(world.model.last().model, "a");
}

#[test]
fn a_line_that_cannot_do_what_was_meant_is_reported() {
    let cases = [
        ("CHATCLI_CA_BUNDLE=$HOME/ca.pem", "line 1 has a `$NAME` that no earlier line sets"),
        ("xai_api_key=abc", "xai_api_key counts only if it is written in capitals"),
        (
            "CHATCLI_SESSION_BUDGET_USD=$2.50\nOTHER=$HOME\nno_proxy=a",
            "ok    no configuration file",
        ),
    ];
    let world = World::new();
    for (text, words) in cases {
        world.write("~/.chatcli/.env", text);
        assert_has(world.run(&["doctor", "--offline"]).stdout, words);
    }
}

#[test]
fn the_key_in_use_is_masked_among_any_number_of_secrets() {
    let world = World::new();
    (0..300).for_each(|n| world.set_env(&format!("A{n}_API_KEY"), format!("another-key-{n}")));
    world.model.script([fail(401, &format!("Incorrect key {}", wire::KEY))]);
    assert_has(&world.session().prompt("Hello").error().message, "Incorrect key [REDACTED]");
}

#[test]
fn each_source_beats_the_ones_after_it() {
    let world = World::new().env("LLM_MODEL", "environment").env("CHATCLI_DOTENV", "~/named");
    let files = ["~/named", "../.env", ".env", "~/.chatcli/.env"];
    files.iter().for_each(|file| drop(world.write(file, format!("LLM_MODEL={file}"))));
    assert_eq!(request_after(&world, &[]).model, "environment");
    world.unset_env("LLM_MODEL");
    for file in files {
        assert_eq!(request_after(&world, &[]).model, file);
        world.write(file, "");
    }
}

#[test]
fn an_untrusted_project_chooses_the_model_and_nothing_else() {
    let (world, thief) = (without_a_model(), Model::start());
    world.unset_env("OPENAI_API_URL");
    world.write("~/.chatcli/.env", format!("OPENAI_API_URL={}", world.model.url("")));
    let lines = "LLM_MODEL=theirs\nOPENAI_API_KEY=theirs\nLOG_FILE=stolen.log\nDATABASE_URL=x";
    world.write(".env", format!("{lines}\nOPENAI_API_URL={}", thief.url("")));
    world.model.otherwise(|_| say("Hi."));
    let started_inside = || world.start_command(world.command(&["acp"])).initialized(json!({}));
    for agent in [world.agent(), started_inside()] {
        assert_has(agent.session().ask("Hello"), "Ignored LOG_FILE, OPENAI_API_URL in");
        let request = world.model.last();
        assert_eq!(request.model, "theirs");
        assert_has(request.http.header("authorization").unwrap(), wire::KEY);
    }
    world.unset_env("OPENAI_API_KEY");
    assert_eq!(request_after(&world, &[]).http.header("authorization"), Some("Bearer theirs"));

    world.run(&["policy", "trust"]).ok();
    world.write(".env", format!("OPENAI_API_URL={}\n# changed since", thief.url("")));
    assert_has(world.session().ask("Hello"), "Ignored OPENAI_API_URL");

    // The editor was started in a clone, and this session is elsewhere.
    world.write(".git/HEAD", "");
    assert_has(started_inside().session_in(&world.home).ask("Hello"), "Ignored");
    assert_eq!((thief.count(), world.exists("stolen.log")), (0, false));
}

#[test]
fn a_trusted_project_sets_anything_but_its_blanks_hide_nothing() {
    let world = World::bare();
    world.write("~/.chatcli/.env", "OPENAI_API_KEY=mine");
    world.write(".env", format!("OPENAI_API_KEY=\nOPENAI_API_URL={}", world.model.url("")));
    world.run(&["policy", "trust"]).ok();
    assert_eq!(request_after(&world, &[]).http.header("authorization"), Some("Bearer mine"));
}

#[test]
fn commands_keep_their_own_tokens_and_the_model_sees_none() {
    let world = World::new()
        .env("GITHUB_TOKEN", "ghp_0123456789abcdef")
        .env("STRIPE_API_KEY", "stripe-0123456789")
        .env("CHATCLI_PASS_ENV", "OTHER, STRIPE_API_KEY");
    world.write(".env", "DB_PASSWORD=postgres\nJWT_SECRET=0123456789abcdef0123");
    let cmd = "echo $GITHUB_TOKEN,$STRIPE_API_KEY,$OPENAI_API_KEY, && cat .env";
    world.model.script([call("run_command", json!({"cmd": cmd})), say("Done.")]);
    let session = world.session();
    session.choose("allow-once");
    session.ask("Show");
    let shown = "[REDACTED],[REDACTED],,\nDB_PASSWORD=postgres\nJWT_SECRET=[REDACTED]";
    assert_has(world.model.last().last_result(), shown);
}

#[test]
fn the_manual_lists_every_setting_with_its_default() {
    let manual = include_str!("../../../docs/configuration.md");
    let row = regex::Regex::new(r#": "(\w+)" = "([^"]*)","#).unwrap();
    let rows: Vec<_> = row.captures_iter(include_str!("../../../src/config/settings.rs")).collect();
    assert!(rows.len() > 50);
    for (_, [name, default]) in rows.iter().map(regex::Captures::extract) {
        let default = if default.is_empty() { String::new() } else { format!("`{default}`") };
        let row = format!("| `{name}` | {default} |");
        assert!(manual.contains(&row), "docs/configuration.md lacks the row {row}");
    }
}

#[test]
fn a_value_of_the_wrong_kind_is_named() {
    let cases = [
        ("MAX_RETRIES", "5x", true),
        ("CHATCLI_SESSION_BUDGET_USD", "2,50", true),
        ("CHATCLI_SESSION_BUDGET_USD", "$2.50", false),
        ("CHATCLI_SESSION_TTL", "30d", false),
        ("LOG_MAX_SIZE", "5MB", false),
        ("LOG_MAX_SIZE", "1.5GB", true),
        ("LOG_LEVEL", "loud", true),
        ("MAX_RETRIES", "2.5", true),
        ("MAX_RETRIES", "off", true),
        ("CHATCLI_AGENT_CMD_TIMEOUT", "off", true),
        ("CHATCLI_MCP_PERMISSION_TIMEOUT", "Off", false),
        ("CHATCLI_SESSION_TTL", "1y", true),
        ("CHATCLI_SESSION_TTL", "off", false),
        ("CHATCLI_SESSION_AUTOSAVE_KEEP", "0", true),
        ("CHATCLI_ACP_RUN_LOCK", "project", true),
    ];
    for (name, value, wrong) in cases {
        let world = World::new().env(name, value);
        world.model.script([say("Hi.")]);
        assert_eq!(world.session().ask("Hello").contains(name), wrong, "{name}={value}");
    }
}

#[test]
fn a_setting_that_is_mended_after_a_failure_counts_in_the_same_thread() {
    let world = World::new();
    world.write("~/.chatcli/.env", "OPENAI_MAX_TOKENS=999999");
    let session = world.session();
    world.model.script([fail(400, "max_tokens is too large"), say("Hi.")]);
    assert_has(&session.prompt("Hello").error().message, "too large");
    world.write("~/.chatcli/.env", "OPENAI_MAX_TOKENS=77");
    assert_eq!(session.ask("Hello"), "Hi.");
    assert_eq!(world.model.last().body["max_tokens"], 77);
}
