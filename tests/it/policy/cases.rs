//! The cases of `fixtures/policy/cases.jsonl`, each a call under a user's and a project's rule file.

use super::*;
use crate::mcp;

/// The call that stands for a fixture's, if it names a tool and a spelling that exist here.
fn offered(tool: &str, whole: &Value) -> Option<(String, Value)> {
    let mut arguments = whole.get("args").unwrap_or(whole).as_object()?.clone();
    // There, `cmd` chose among the tools that here have names of their own.
    if whole.get("args").is_none() && !tool.starts_with("mcp_") {
        arguments.remove("cmd");
    }
    let name = match (tool.trim_start_matches('@'), string(&whole["cmd"])) {
        ("coder", "read") | ("read", _) => "read_file",
        ("coder", "write") => "write_file",
        ("coder", "patch") => "patch_file",
        ("coder", "exec") => "run_command",
        ("webfetch", _) => "web_fetch",
        ("coder", git @ ("git-status" | "git-diff")) => {
            arguments.insert("cmd".into(), git[4..].into());
            "git"
        }
        (name @ ("proc" | "park" | "scheduler"), cmd) => {
            arguments.insert("cmd".into(), cmd.into());
            name
        }
        (name, _) if name.starts_with("mcp_") => name,
        _ => return None,
    };
    Some((name.to_owned(), arguments.into()))
}

fn install(world: &World, policy: &Value) {
    for (side, path) in [("user", USER_FILE), ("project", "coder_policy.json")] {
        match policy[side].as_str() {
            Some(name) => {
                world.write(path, std::fs::read(fixture(&format!("policy/{name}"))).unwrap());
            }
            None => drop(std::fs::remove_file(world.path(path))),
        }
    }
}

#[test]
fn each_case_gets_its_verdict() {
    let world = mcp::world();
    let (script, notes) = (fixture("mcp/server.sh"), world.abs("notes"));
    let args = json!([script, notes, "create_issue", "list_issues", "drop_index"]);
    mcp::configure(&world, json!({"tracker": {"command": "sh", "args": args, "initTimeout": 60}}));
    let site = http::Server::start(|_| http::Response::status(404));
    world.write("a.rs", "a\n");
    world.write("~/.ssh/config", "Host *\n");
    let session = world.session();
    attempt(&world, &session, call("proc", json!({"cmd": "start", "command": "echo p1"})));
    session.choose("reject-once");

    let mut applied = 0;
    for line in std::fs::read_to_string(fixture("policy/cases.jsonl")).unwrap().lines() {
        let line = line.replace("https://example.com/", &site.url("/"));
        let case: Value = serde_json::from_str(&line).unwrap();
        let whole = serde_json::from_str(string(&case["call"]["args"])).unwrap_or_default();
        let Some((name, mut arguments)) = offered(string(&case["call"]["tool"]), &whole) else {
            continue;
        };
        install(&world, &case["policy"]);
        applied += 1;
        if name == "run_command" {
            let line = arguments["cmd"].as_str().or(arguments["command"].as_str());
            assert_eq!(check(&world, line.unwrap())["verdict"], case["expected"], "{case}");
            continue;
        }
        // A command's dialog has no "always", and this one must not run whatever the verdict.
        let starts = arguments["cmd"] == "start";
        if starts {
            arguments["command"] = "touch started".into();
        }
        let turn = attempt(&world, &session, call(&name, arguments));
        assert!(world.model.last().tool(&name).is_some(), "{name} is not offered");
        assert_eq!(verdict_of(&world, &turn), case["expected"], "{case}");
        if case["always_pattern"].is_string() {
            // No rule can allow reading a secret, so its dialog does not offer to save one.
            let is_secret =
                string(&turn.dialogs()[0]["toolCall"]["title"]).contains("may hold secrets");
            let expected = if starts {
                2
            } else if is_secret {
                3
            } else {
                4
            };
            assert_eq!(options(&turn).len(), expected, "{case}");
        }
        drop(std::fs::remove_file(world.path("src/lib.rs")));
    }
    assert!(applied >= 54, "only {applied} cases applied");
}
