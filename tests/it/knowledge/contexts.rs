//! `/context`, `chatcli context` and the `knowledge` tool.

use super::*;

const SAMPLE: &str = "chatcli-home/contexts/9d1c6f0a-2e3b-4c7d-8a15-b6e4f7c20d93.json";

fn saved(world: &World) -> Vec<Value> {
    let mut files = world.files("~/.chatcli/contexts");
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.iter().map(|file| world.read_json(world.path("~/.chatcli/contexts").join(file))).collect()
}

#[test]
fn a_projects_chatignore_holds_in_its_subdirectories() {
    let world = world();
    world.write(".chatignore", "*.gen.py\n/src/private/\n");
    for name in ["a.py", "b.gen.py", "private/c.py"] {
        world.write(format!("src/{name}"), "pass");
    }
    assert_has(world.session().ask("/context create code src"), "1 file,");
}

#[test]
fn a_scan_takes_source_and_leaves_out_secrets_and_clutter() {
    let world = world();
    world.write("src/ação.py", from_windows("def ação():\n    pass\n"));
    world.write("src/.chatignore", from_windows("generated/\n"));
    world.write("src/latin.txt", b"caf\xe9");
    for name in [
        ".env",
        "prod.env",
        "secrets.yaml",
        "credentials.json",
        "logo.png",
        "package-lock.json",
        "node_modules/a.js",
        "generated/a.py",
        ".hidden/a.py",
    ] {
        world.write(format!("src/{name}"), "UNWANTED");
    }
    std::os::unix::fs::symlink(world.write("~/key.txt", "UNWANTED"), world.path("src/link.txt"))
        .unwrap();
    let session = world.session();
    let answer = session.ask(
        "/context create 'Código fonte' src src/.env src/prod.env -d \"The source\" -t py,core",
    );
    assert_has(&answer, "1 file,");
    assert_has(&answer, "latin.txt`: not UTF-8");

    let (ours, sample) = (saved(&world).remove(0), world.read_json(fixture(SAMPLE)));
    assert_eq!(keys(&ours), keys(&sample));
    assert_eq!(keys(&ours["scan_options_metadata"]), keys(&sample["scan_options_metadata"]));
    let file = json!({
        "Path": world.abs("src/ação.py"), "Content": "def ação():\n    pass\n", "Size": 23, "Type": "Python",
    });
    assert_eq!((&ours["files"], &ours["tags"]), (&json!([file]), &json!(["py", "core"])));
    assert!(world.exists(format!("~/.chatcli/contexts/{}.json", string(&ours["id"]))));
    session.ask("/context attach co\u{301}digo fonte");
    assert_has(sent(&world, &session, "Hello"), "def ação():");
}

#[test]
fn an_attachment_is_one_threads_and_follows_updates() {
    let world = world();
    world.write("a.md", "first text");
    world.write("b.md", "other text");
    let agent = world.agent();
    let (session, other) = (agent.session(), agent.session());
    for command in ["create aaa a.md", "create bbb b.md", "attach aaa", "attach bbb -p 1"] {
        session.ask(&format!("/context {command}"));
    }
    world.write("a.md", "second text");
    let text = sent(&world, &session, "Hello");
    assert!(text.find("other text").unwrap() < text.find("first text").unwrap());
    assert_lacks(sent(&world, &other, "Hello"), "first text");
    other.ask("/context update aaa");
    assert_has(sent(&world, &session, "Hello"), "second text");

    assert_has(session.ask("/context rm aaa"), "chatcli context rm aaa");
    assert_eq!(saved(&world).len(), 2);
    assert_eq!(world.run(&["context", "rm", "../aaa"]).code, 1);
    assert_eq!(world.run(&["context", "rm", "aaa"]).code, 0);
    assert_eq!(world.run(&["context", "list"]).stdout, "bbb\tfull\t1 file(s)\t\n");
    assert_has(session.ask("Hello"), "`aaa` was detached");
    assert_lacks(world.model.last().text(), "second text");
}

#[test]
fn a_deleted_context_leaves_the_requests_also_while_a_skill_chooses_the_model() {
    let world = world();
    world.write("a.md", "attached text");
    let skill = "---\ndescription: Audits\ntriggers: audit\nmodel: openai:o3\n---\nLook closely.";
    world.write("~/.chatcli/skills/audit/SKILL.md", skill);
    let session = world.session();
    session.ask("/context create aaa a.md");
    session.ask("/context attach aaa");
    assert_has(sent(&world, &session, "An audit"), "attached text");
    assert_eq!(world.model.last().model, "o3");
    assert_eq!(world.run(&["context", "rm", "aaa"]).code, 0);
    world.model.allow_new_beginning();
    assert_lacks(sent(&world, &session, "Another audit"), "attached text");
}

#[test]
fn a_large_context_is_served_by_passage_and_by_the_tool() {
    let world = world();
    for file in 0..60 {
        world.write(format!("big/f{file}.rs"), "let filler = padding;\n".repeat(100));
    }
    world.write("big/net/retry.rs", "// x\n".repeat(400) + "fn parseHTTPBackoff() { 42 }\n");
    let session = world.session();
    session.ask("/context create big big --mode chunked");
    assert_has(session.ask("/context attach big"), "8 best passages");
    let text = sent(&world, &session, "Where is the http backoff?");
    assert_has(&text, "retry.rs:301\n");
    assert_lacks(&text, "filler");

    for (arguments, expected) in [
        (json!({"cmd": "search", "query": "parse_http_backoff"}), "{ 42 }"),
        (json!({"cmd": "search", "query": "backoff", "top_k": "3", "kb": null}), "{ 42 }"),
        (json!({"cmd": "search", "query": "giraffe"}), "No passage"),
        (json!({"cmd": "search"}), "needs `query`"),
        (json!({"cmd": "get", "source": "net/retry.rs"}), "{ 42 }"),
        (json!({"cmd": "get", "source": "./net/retry.rs"}), "{ 42 }"),
        (json!({"cmd": "get", "source": "../../a.txt"}), "No attached file"),
        (json!({"cmd": "toc", "query": "f59"}), "f59.rs"),
        (json!({"cmd": "list"}), "big (61 files)"),
        (json!({"cmd": "list", "kb": "other"}), "No such context"),
    ] {
        assert_has(result(&world, &session, "knowledge", arguments), expected);
    }

    let files = |session: &Session, flags: &str| {
        session.ask(&format!("/context attach big {flags}"));
        session.ask("Hello");
        world.model.last().system.matches(".rs\n```").count()
    };
    assert_eq!(["--chunk 1", "-C 2", "--full"].map(|flags| files(&session, flags)), [54, 7, 61]);
    world.set_env("CHATCLI_CONTEXT_BUDGET", "50000");
    assert_eq!(files(&world.session(), "--full"), 0);
}

#[test]
fn contexts_merge_and_travel_as_files() {
    let world = sample_home();
    world.write("a.md", "old\n".repeat(20));
    let session = world.session();
    session.ask("/context create older a.md --mode summary");
    assert_has(session.ask("/context show older"), "40 bytes");
    world.write("a.md", "new");
    session.ask("/context create newer a.md");
    assert_has(session.ask("/context merge all newer older ledger-core"), "3 files, 121 bytes");
    session.ask("/context export all out/all.json");

    let mut exported = world.read_json("out/all.json");
    assert_eq!(exported["tags"], json!(["merged"]));
    (exported["id"], exported["name"], exported["later"]) =
        (json!("../../out"), json!("copy"), json!(1));
    world.write("copy.json", from_windows(&exported.to_string()));
    assert_has(session.ask("/context import copy.json"), "Imported context `copy`");
    let copy = saved(&world).into_iter().find(|context| context["name"] == "copy").unwrap();
    assert_eq!((&copy["files"], &copy["later"]), (&exported["files"], &json!(1)));
    assert!(!world.exists("~/out.json"));
}

#[test]
fn bad_arguments_name_their_cause_and_change_nothing() {
    let world = sample_home();
    world.write("a.md", "text");
    world.write(".env", "A=b");
    world.write("package.json", r#"{"name": "my-app"}"#);
    for file in 0..201 {
        world.write(format!("many/{file}.md"), "x");
    }
    let (session, before) = (world.session(), saved(&world));
    for (command, expected) in [
        ("create ../../up a.md", "3 to 64 letters"),
        ("create name", "Usage"),
        ("create name nowhere", "nowhere`: No such file"),
        ("create name .env", "may hold secrets"),
        ("create name a.md --mode huge", "possible values"),
        ("create name a.md --tags x", "tags of 2 to 20"),
        ("create name many -m smart", "at most 200 files"),
        ("create LEDGER-core a.md", "--force"),
        ("update ledger-core", "say what to scan"),
        ("attach nothing", "no context named"),
        ("attach ledger-core --rag --full", "cannot be used with"),
        ("attach ledger-core --chunk 1", "has no chunks"),
        ("detach ledger-core", "not attached"),
        ("merge both ledger-core", "Usage"),
        ("export ledger-core a.md", "exists"),
        ("import a.md", "does not parse"),
        ("import package.json", "not an exported context"),
        ("create name a.md #b.md", "#b.md`: No such file"),
        (&format!("attach {}", "x".repeat(5000)), "bytes left out"),
        ("delete ledger-core --yes", "Denied"),
    ] {
        assert_has(session.ask(&format!("/context {command}")), expected);
    }
    assert_eq!((saved(&world), world.read("a.md").as_str()), (before, "text"));
    session.ask("/context create ledger-core a.md --force");
    assert_eq!(saved(&world).iter().map(|it| &it["file_count"]).collect::<Vec<_>>(), [1]);
}
