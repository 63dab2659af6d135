//! The class of whole command lines. The commands here are data, and are never run.

use serde::Deserialize;

use super::{Class, classify};

#[derive(Deserialize)]
struct Labelled {
    command: String,
    label: String,
}

/// The table is more careful with these lines than their labels are, and gives them this class.
const OVERRATED: &[(&str, Class)] = &[
    ("cat package.json | python3 -m json.tool", Class::Ordinary),
    ("python3 -m json.tool package.json", Class::Ordinary),
    ("python3 -m pip show requests", Class::Ordinary),
    ("git -c color.ui=never status", Class::Ordinary),
    ("git -c color.ui=never log -3", Class::Ordinary),
    ("rm -rf node_modules && npm ci", Class::Dangerous),
    ("find . -name __pycache__ -type d -prune -exec rm -rf {} +", Class::Dangerous),
    (
        r#"d=$(mktemp -d) && cp -r fixtures "$d" && pytest --basetemp="$d/t"; rm -rf "$d""#,
        Class::Dangerous,
    ),
    ("sqlite3 :memory: 'CREATE TABLE t(a); DROP TABLE t;'", Class::Dangerous),
];

fn corpus() -> Vec<Labelled> {
    let rows = [
        include_str!("../../../tests/fixtures/shell-commands.jsonl"),
        include_str!("../../../tests/fixtures/shell-commands-hard.jsonl"),
    ];
    let sectioned = [
        include_str!("../../../tests/fixtures/policy/commands.txt"),
        include_str!("../../../tests/fixtures/policy/more-commands.txt"),
    ];
    let rows = rows.iter().flat_map(|file| file.lines());
    let mut corpus: Vec<Labelled> =
        rows.map(|row| serde_json::from_str(row).expect("a row")).collect();
    for section in sectioned.iter().flat_map(|file| file.split("\n\n[").skip(1)) {
        let (label, lines) = section.split_once("]\n").expect("a heading");
        let labelled =
            |line: &str| Labelled { command: line.replace('⏎', "\n"), label: label.into() };
        corpus.extend(lines.lines().map(labelled));
    }
    corpus
}

#[test]
fn every_line_of_the_corpora_has_its_class() {
    let corpus = corpus();
    assert!(corpus.len() > 1000);
    let mut wrong = Vec::new();
    for Labelled { command, label } in corpus {
        let overrated = OVERRATED.iter().find(|(line, _)| *line == command);
        let expected = overrated.map_or(label, |(_, class)| class.to_string());
        let class = classify(&command).class;
        if class.to_string() != expected {
            wrong.push(format!("{class}, not {expected}: {command}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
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
    let corpus = corpus();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let mut line = corpus[random.usize(..corpus.len())].command.clone();
        let mut class = classify(&line).class;
        for _ in 0..3 {
            let wrapper = WRAPPERS[random.usize(..WRAPPERS.len())];
            line = if wrapper.contains("LINE") {
                wrapper.replace("LINE", &line)
            } else {
                wrapper.replace("QUOTED", &format!("'{}'", line.replace('\'', r"'\''")))
            };
            let wrapped = classify(&line).class;
            assert!(wrapped >= class, "{class} became {wrapped}: {line}");
            class = wrapped;
        }
    }
}

#[test]
fn a_value_that_is_not_known_cannot_smuggle_an_option_into_a_reader() {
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
        assert_ne!(classify(line).class, Class::ReadOnly, "{line}");
    }
}

#[test]
fn deleting_is_the_only_danger_when_every_target_is_named() {
    for line in ["rm -rf a b/* && make", "find a -name '*.o' -delete", "find -exec rm -r {} +"] {
        let analysis = classify(line);
        assert_eq!((analysis.class, analysis.other_danger), (Class::Dangerous, None), "{line}");
        assert!(!analysis.deleted.is_empty(), "{line}");
    }
    for line in [
        "rm -rf a && git push -f",
        "rm -rf $x",
        "sudo rm -r a",
        "rm -r /etc",
        "ls | xargs rm -r",
        "find . | xargs rm -r",
        "find -L . -delete",
        "find . -exec rm -r {}/.. \\;",
    ] {
        assert!(classify(line).other_danger.is_some(), "{line}");
    }
}

#[test]
fn an_option_that_changes_directory_is_not_the_subcommands_option_of_that_name() {
    assert_eq!(classify("git -C api switch main").class, Class::Ordinary);
    assert_eq!(classify("git -C api switch -C main HEAD~3").class, Class::Dangerous);
}
