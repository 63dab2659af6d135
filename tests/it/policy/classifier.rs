//! `chatcli policy check`, and the limits of the classifier. The commands here are data, and are never run.

use super::*;

#[test]
fn what_cannot_be_parsed_or_is_past_a_limit_is_dangerous() {
    let nested = |open: &str, close: &str| format!("{}ls{}", open.repeat(1000), close.repeat(1000));
    let lines = [
        "echo 'open".to_owned(),
        "ls &&".to_owned(),
        "if ls; then".to_owned(),
        "cat <<END\nno end".to_owned(),
        // Bash and a POSIX shell read each of these differently.
        "echo &>/dev/null touch x".to_owned(),
        r"echo $'\' ; touch x ; #'".to_owned(),
        format!("echo {}", "a".repeat(1 << 20)),
        "ls;".repeat(400_000),
        "ls;".repeat(50_000),
        format!("cat <<END\n{}", "\\\\\\\n".repeat(60_000)),
        nested("echo $(", ")"),
        nested("( ", " )"),
        nested("(", ")"),
        nested("echo ${a:-", "}"),
        nested("echo $((", "))"),
        nested("case a in a) ", " ;; esac"),
        nested("env ", ""),
        nested("eval ", ""),
        nested("! ", ""),
        nested("find -exec ", ""),
        format!("{}ls{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(20), "; done".repeat(20)),
        format!("a=xx; {} echo $a", "a=$a$a; ".repeat(64)),
    ];
    let world = World::bare();
    for line in lines {
        let found = check(&world, &line);
        let start: String = line.chars().take(40).collect();
        assert_eq!(
            (string(&found["class"]), string(&found["verdict"])),
            ("dangerous", "ask"),
            "{start}"
        );
    }
}

#[test]
fn a_wildcard_cannot_smuggle_an_option_into_a_reader() {
    let world = World::bare();
    world.write("--output=x", "");
    assert_verdicts(&world, "ask", &["sort *", &format!("ls {}", "*a".repeat(100_000))]);
}

#[test]
fn a_reader_that_may_run_a_clones_code_is_asked_about() {
    let world = World::bare();
    let readers = ["poetry show", "pdm list", "pixi list", "ansible --version", "npx --version"];
    assert_verdicts(&world, "allow", &readers);
    for file in ["pyproject.toml", "ansible.cfg", ".npmrc"] {
        world.write(file, "");
    }
    assert_verdicts(&world, "ask", &readers);
    assert_verdicts(&world, "ask", &["az version", "az account show", "pytest --version"]);
}

#[test]
fn check_explains_a_command_and_never_runs_it() {
    let world = World::bare();
    let printed = world.run(&["policy", "check", "--", "touch", "made"]).ok();
    assert_has(&printed, "ordinary");
    assert_has(&printed, "ask");
    assert!(!world.exists("made") && !world.exists(USER_FILE));
    let words = world.run(&["policy", "check", "--json", "--", "echo", "a; rm -r b"]).ok();
    assert_eq!(
        serde_json::from_str::<Value>(&words).unwrap(),
        json!({"class": "read-only", "verdict": "allow", "reason": "it only reads"})
    );
}

#[test]
fn the_denylist_makes_a_command_dangerous() {
    let world =
        world_with(&["allow @coder exec"]).env("CHATCLI_AGENT_DENYLIST", r"(; ^make\s+bench ;");
    assert_eq!(check(&world, "ls && make 'bench'")["class"], "dangerous");
    assert_verdicts(&world, "ask", &["make bench"]);
    assert_verdicts(&world, "allow", &["make test"]);
    assert_has(world.run(&["policy", "check", "ls"]).stderr, "not a regular expression");
}
