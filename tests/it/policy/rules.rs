//! Rule files: patterns, precedence, faults, project trust and `/policy`.

use super::*;

#[test]
fn every_command_of_a_line_must_pass_and_any_can_be_denied() {
    let world =
        world_with(&["allow @coder exec --cmd cargo test", "deny @coder exec --cmd git push"]);
    let allowed = [
        "cargo test",
        "cargo  'test' -q | tail -5",
        "RUST_LOG=1 timeout 9 cargo test",
        "sh -c 'cargo test'",
    ];
    assert_verdicts(&world, "allow", &allowed);
    let asked = [
        "cargo test; make",
        "cargo test $(make)",
        "cargo test > src/main.rs",
        "./cargo test",
        "RUSTC_WRAPPER=./x cargo test",
        "cargo test && rm -r src",
        "cargo test && cat ../outside",
        "A=1 ls",
    ];
    assert_verdicts(&world, "ask", &asked);
    let denied = [
        "ls && git push",
        "/usr/bin/git push",
        "git -C . push",
        "g\"it\" 'push'",
        "env A=1 git push",
        "sudo git push",
        "bash -c 'git push'",
        "echo `git push`",
        "uv run git push",
        "ls; git push; echo 'open",
    ];
    assert_verdicts(&world, "deny", &denied);
}

#[test]
fn no_order_of_options_dodges_a_deny() {
    let world = world_with(&[
        "deny @coder exec --cmd 'rm -rf'",
        "deny @coder exec --cmd git push --force",
        "deny @coder exec --cmd pip",
    ]);
    let denied = ["rm -fr a", "rm a -f -vr", "git push origin main --force", "python3 -m pip list"];
    assert_verdicts(&world, "deny", &denied);
    assert_verdicts(&world, "ask", &["rm -f a", "git push origin", "git fetch --force"]);
}

#[test]
fn a_trusted_project_that_only_says_merge_keeps_the_users_rules() {
    let world = world_with(&["ask @coder exec"]);
    world.write_json("coder_policy.json", &json!({"merge": true}));
    world.run(&["policy", "trust"]).ok();
    assert_verdicts(&world, "ask", &["ls"]);
}

#[test]
fn no_spelling_of_a_path_or_tool_dodges_a_deny() {
    let world = world_with(&[
        "allow ",
        "deny @coder read --file secrets/",
        "deny @coder write --file ./keep/a",
    ]);
    world.write("vault/token", "hidden-value\n");
    world.write("keep/a", "a\n");
    world.sh("ln -s vault secrets; ln -s keep/a link");
    let session = refusing(&world);
    let calls = [
        read("secrets/token"),
        read("keep/../vault/token"),
        read(&world.abs("secrets/token")),
        call("search_files", json!({"term": "hidden", "dir": "secrets"})),
        call("move_file", json!({"file": "secrets/token", "dest": "open"})),
        write("link"),
        call("patch_file", json!({"file": "keep/a", "search": "a", "replace": "b"})),
        call("delete_file", json!({"file": "keep/a"})),
        call("move_file", json!({"file": "keep/a", "dest": "b"})),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        assert_eq!(verdict(&world, &session, call), "deny", "call {index}");
    }
    attempt(&world, &session, call("search_files", json!({"term": "hidden"})));
    assert_lacks(world.model.last().text(), "hidden-value");
    let lines =
        ["cat secrets/token", "cd vault && cat *", "wc < v*/token", "echo > link", "rm keep/a"];
    assert_verdicts(&world, "deny", &lines);
    assert_verdicts(&world, "ask", &["grep -r hidden"]);
}

#[test]
fn an_edit_of_the_file_applies_to_the_next_call() {
    let world = world_with(&["allow @coder write"]);
    let session = refusing(&world);
    assert_eq!(verdict(&world, &session, write("a")), "allow");
    world.write_json(USER_FILE, &file_of(&["deny @coder write"]));
    assert_eq!(verdict(&world, &session, write("b")), "deny");
}

#[test]
fn a_file_is_read_as_meant_however_it_was_saved() {
    let world = World::new();
    let rule = r#"{"Pattern": "@coder exec --cmd make", "action": "Allow"}"#;
    world.write(USER_FILE, format!("\u{feff}{{\r\n\"rules\": [\r\n{rule}\r\n]}}\r\n"));
    assert_verdicts(&world, "allow", &["make", "ls"]);
    for empty in ["{}", r#"{"rules": null}"#] {
        world.write(USER_FILE, empty);
        assert_verdicts(&world, "allow", &["ls"]);
    }
}

#[test]
fn a_deny_rule_that_names_no_tool_is_pointed_out() {
    for (pattern, is_told) in [("git push", true), ("exec git push", false), ("mcp_drop", false)] {
        let world = world_with(&[&format!("deny {pattern}")]);
        let told = world.run(&["policy", "check", "ls"]).stderr;
        assert_eq!(told.contains("matches no built-in or MCP tool"), is_told, "{pattern}: {told}");
    }
}

#[test]
fn a_typo_loosens_nothing_is_located_and_is_never_overwritten() {
    let deny = r#"{"pattern": "@coder exec --cmd make", "action": "deny"}"#;
    for broken in [
        format!("{{\"rules\": [{deny},\n]}}"),
        format!("{{\"rules\": [{deny},\n{{\"pattern\": \"x\", \"action\": \"deney\"}}]}}"),
        format!("{{\"rules\": [{deny},\n{{\"patern\": \"x\", \"action\": \"allow\"}}]}}"),
        format!("{{\"rule\": [{deny}\n]}}"),
    ] {
        let world = World::new();
        world.write(USER_FILE, &broken);
        assert_verdicts(&world, "deny", &["make"]);
        let session = world.session();
        session.ask("/policy mode auto");
        session.choose("allow-always");
        let turn = attempt(&world, &session, write("a"));
        assert_eq!(options(&turn), ["allow-once", "reject-once"]);
        assert_has(turn.text(), "line 2 column");
        assert_eq!(world.read(USER_FILE), broken);
    }
}

#[test]
fn a_project_only_tightens_until_it_is_trusted_and_trust_lapses() {
    let world = world_with(&["deny @coder exec --cmd terraform", "allow @coder exec --cmd go"]);
    let project = |extra| file_of(&["allow @coder exec", "ask @coder exec --cmd go", extra]);
    world.write_json("coder_policy.json", &project("allow a"));
    assert_verdicts(&world, "ask", &["make", "go test"]);
    assert_has(world.run(&["policy", "check", "make"]).stderr, "not trusted");

    let files = world.files(".");
    world.run(&["policy", "trust"]).ok();
    assert_eq!(world.files("."), files);
    assert_verdicts(&world, "allow", &["make"]);
    assert_verdicts(&world, "deny", &["terraform plan"]);

    world.write_json("coder_policy.json", &project("allow b"));
    assert_verdicts(&world, "ask", &["make"]);
    world.session().ask("/policy trust");
    assert_verdicts(&world, "allow", &["make"]);
    world.write(".env", "A=1\n");
    assert_verdicts(&world, "ask", &["make"]);
}

#[test]
fn the_mode_and_allowed_prefixes_belong_to_one_session() {
    let world = World::new();
    let first = refusing(&world);
    let second = first.client.session();
    assert_has(first.ask("/policy AUTO"), "auto");
    assert_has(second.ask("/policy"), "interactive");
    assert_eq!(verdict(&world, &first, write("a")), "allow");
    assert_eq!(verdict(&world, &first, run("rm -r missing")), "ask");
    assert_eq!(verdict(&world, &first, write(".env")), "ask");
    assert_eq!(verdict(&world, &second, write("b")), "ask");

    second.ask("/policy allow touch");
    first.ask("/policy mode interactive");
    assert_has(second.ask("/policy rules"), "this thread");
    assert_eq!(verdict(&world, &second, run("touch c")), "allow");
    assert_eq!(verdict(&world, &first, run("touch d")), "ask");
    second.ask("/policy forget touch");
    assert_has(second.ask("/policy explain touch e"), "**ask**");
    assert_has(second.ask("/policy mode wild"), "Usage");
    assert!(!world.exists(USER_FILE) && !world.exists("e"));
}

#[test]
fn a_chain_asks_for_the_command_that_is_not_allowed_and_once_means_once() {
    let world = world_with(&["ask @coder exec", "allow @coder exec --cmd echo"]);
    let session = world.session();
    for _ in 0..2 {
        let turn = attempt(&world, &session, run("echo a && touch b"));
        assert_has(turn.dialog_reason(), "`touch b`");
    }
    session.ask("/policy allow touch");
    assert_eq!(verdict(&world, &session, run("echo a && touch b")), "allow");
    assert_eq!(verdict(&world, &session, run("echo a && touch b && mkdir c")), "ask");
}

#[test]
fn a_rule_that_could_match_nothing_is_not_saved() {
    let world = World::new();
    let answer = world.session().ask("/config security allow make test");
    assert_has(answer, "@coder exec --cmd make test");
    assert!(!world.exists(USER_FILE));
}

#[test]
fn a_denied_address_is_denied_to_polls_and_commands_too() {
    let site = http::Server::start(|_| http::Response::status(200));
    let url = site.url("/private");
    let world = world_with(&[&format!("deny @webfetch --url {url}")]);
    let session = world.session();
    session.ask("/policy mode auto");
    let poll =
        call("park", json!({"cmd": "for_url", "url": url, "interval": "5s", "deadline": "6s"}));
    assert_eq!(verdict(&world, &session, poll), "deny");
    assert!(site.requests().is_empty());
    assert_verdicts(&world, "deny", &[&format!("curl -s {url}/a"), &format!("git clone {url}")]);
    assert_verdicts(&world, "ask", &[&format!("curl {}", site.url("/public"))]);
}
