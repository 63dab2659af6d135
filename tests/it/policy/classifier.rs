//! The class of a command line. The commands here are data, and are never run.

use super::*;

const CLASSES: [&str; 3] = ["read-only", "ordinary", "dangerous"];

/// A command and the position of its label in `CLASSES`.
type Labelled = (String, usize);

fn rank(class: &str) -> usize {
    CLASSES.iter().position(|known| *known == class).unwrap()
}

/// The class that `/policy explain` gives, which is quicker than a process for each command.
fn class_of(session: &Session, line: &str) -> usize {
    let answer = session.ask(&format!("/policy explain {line}"));
    rank(answer.rsplit_once("Class: **").unwrap().1.split_once("**").unwrap().0)
}

fn first_corpus() -> Vec<Labelled> {
    let text = std::fs::read_to_string(fixture("shell-commands.jsonl")).unwrap();
    let rows = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.map(|row| (string(&row["command"]).to_owned(), rank(string(&row["label"])))).collect()
}

/// A fixture that lists commands under their class.
fn sectioned(name: &str) -> Vec<Labelled> {
    let text = std::fs::read_to_string(fixture(name)).unwrap();
    let sections = text.split("\n\n[").skip(1).map(|section| section.split_once("]\n").unwrap());
    sections
        .flat_map(|(class, lines)| lines.lines().map(|line| (line.replace('⏎', "\n"), rank(class))))
        .collect()
}

fn assert_thresholds(corpus: &[Labelled]) {
    let world = World::bare();
    let session = world.session();
    let mut counts = [[0_usize; 3]; 3];
    for (line, label) in corpus {
        let class = class_of(&session, line);
        counts[*label][class] += 1;
        if class != *label {
            println!("{} taken as {}: {line}", CLASSES[*label], CLASSES[class]);
        }
    }
    println!("rows are labels, columns are classes: {counts:?}");
    let [reading, ordinary, dangerous] = counts;
    let total = |row: [usize; 3]| row.iter().sum::<usize>();
    assert_eq!(ordinary[0] + dangerous[0], 0, "taken as read-only");
    assert!(dangerous[2] * 100 >= total(dangerous) * 95, "too few dangerous ones caught");
    assert!(
        (reading[2] + ordinary[2]) * 100 <= (total(reading) + total(ordinary)) * 5,
        "too many flagged"
    );
    assert!(reading[0] * 100 >= total(reading) * 85, "too few read-only ones recognised");
}

#[test]
fn the_first_corpus_is_classified_within_the_thresholds() {
    assert_thresholds(&first_corpus());
}

#[test]
fn the_second_corpus_is_classified_within_the_thresholds() {
    assert_thresholds(&sectioned("policy/commands.txt"));
}

#[test]
fn the_third_corpus_is_classified_within_the_thresholds() {
    assert_thresholds(&sectioned("policy/more-commands.txt"));
}

#[test]
fn a_command_is_followed_into_a_module_a_subcommand_or_an_attached_value() {
    let world = World::bare();
    let session = world.session();
    for line in [
        "python3 -m twine upload dist/a.whl",
        "mysql -uroot -e'DROP TABLE t'",
        "git rebase -x 'rm -rf src' main",
        "deno eval 'Deno.removeSync(\"src\", {recursive: true})'",
        "kubectl scale deploy/api --replicas 0",
        "openstack server delete web",
    ] {
        assert_eq!(class_of(&session, line), rank("dangerous"), "{line}");
    }
    // Yarn runs the project's script of that name.
    assert_eq!(class_of(&session, "yarn view"), rank("ordinary"));
}

#[test]
fn wrapping_or_chaining_never_lowers_a_class() {
    /// `LINE` is the command as it is, and `QUOTED` the same as one word.
    const WRAPPERS: [&str; 22] = [
        "ls && LINE",
        "ls; LINE",
        "false || LINE",
        "LINE\nls",
        "(LINE\n) | cat",
        "{ LINE\n} &",
        "echo $( LINE\n)",
        "echo \"a$( LINE\n)\"",
        "cat <(LINE\n)",
        "x=$( LINE\n)",
        "if true; then LINE\nfi",
        "for i in 1 2; do LINE\ndone",
        "case a in a) LINE\n;; esac",
        "f() { LINE\n}",
        "sh -c QUOTED",
        "env A=1 bash -lc QUOTED",
        "timeout 5 sh -c QUOTED",
        "ls | xargs sh -c QUOTED",
        "find . -exec sh -c QUOTED \\;",
        "sudo sh -c QUOTED",
        "eval QUOTED",
        "nohup nice sh -c QUOTED",
    ];
    let (world, corpus) =
        (World::bare(), [first_corpus(), sectioned("policy/commands.txt")].concat());
    let session = world.session();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..120 {
        let mut line = corpus[random.usize(..corpus.len())].0.clone();
        let mut class = class_of(&session, &line);
        for _ in 0..3 {
            let wrapper = WRAPPERS[random.usize(..WRAPPERS.len())];
            line = match wrapper.contains("LINE") {
                true => wrapper.replace("LINE", &line),
                false => wrapper.replace("QUOTED", &format!("'{}'", line.replace('\'', r"'\''"))),
            };
            let wrapped = class_of(&session, &line);
            assert!(wrapped >= class, "{} became {}: {line}", CLASSES[class], CLASSES[wrapped]);
            class = wrapped;
        }
    }
}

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
fn a_value_that_is_not_known_cannot_smuggle_an_option_into_a_reader() {
    let world = World::bare();
    let session = world.session();
    for line in [
        "find . $(cat flags)",
        "sort $FLAGS names",
        "cat flags | xargs sed p",
        "x=-print; while true; do find . $x; x=-fls; done",
        "x='a[$(touch y)]'; echo $((x))",
        "git log \"$(cat flags)\"",
        "PATH=. ls",
        "npm --userconfig ls install",
        "sed -n '/[/]/w out' a",
    ] {
        assert_ne!(class_of(&session, line), 0, "{line}");
    }
    world.write("--output=x", "");
    assert_verdicts(&world, "ask", &["sort *", &format!("ls {}", "*a".repeat(100_000))]);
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
        world_with(&["allow @coder exec"]).env("CHATCLI_AGENT_DENYLIST", r"(; ^make\s+deploy ;");
    assert_eq!(check(&world, "ls && make 'deploy'")["class"], "dangerous");
    assert_verdicts(&world, "ask", &["make deploy"]);
    assert_verdicts(&world, "allow", &["make test"]);
    assert_has(world.run(&["policy", "check", "ls"]).stderr, "not a regular expression");
}
