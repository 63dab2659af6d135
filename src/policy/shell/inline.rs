//! Reads the code that a command carries in another language: awk, sed, SQL and scripts.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::finding::{Finding, READS, worse};
use crate::policy::places;

pub struct InlineCode {
    pub finding: Finding,
    /// The shell commands that the code seems to run.
    pub commands: Vec<String>,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

/// Returns the text between each pair of quotes, and the code with those texts taken out.
fn split_strings(code: &str, quotes: &[char]) -> (Vec<String>, String) {
    let mut strings = Vec::new();
    let mut rest = String::new();
    let mut chars = code.chars();
    while let Some(c) = chars.next() {
        rest.push(c);
        if quotes.contains(&c) {
            strings.push(take_until(&mut chars, c).unwrap_or_default());
        }
    }
    (strings, rest)
}

/// Takes the text up to the next `end` that no backslash escapes.
fn take_until(chars: &mut std::str::Chars, end: char) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\\' => text.push(chars.next()?),
            c if c == end => return Some(text),
            c => text.push(c),
        }
    }
}

/// Reads Python, JavaScript, Perl, Ruby, PHP and the like. Such code is never proven read-only.
pub fn script(code: &str) -> InlineCode {
    static DESTROYS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xs-u) rmtree | remove_tree | removedirs | rimraf | removeSync | emptyDir
            | \brm_rf?\b | remove_(dir|entry) | \b(rm|rmdir|remove)(Sync)?\s*\(.*recursive
            | \b(glob|walk|listdir|iterdir|readdirSync|rglob)\b.*\b(unlink|unlinkSync|os\.remove)\b
            | \b(unlink|os\.remove|File\.delete)\b.*(\b(glob|walk|listdir|iterdir|rglob)\b|<\*)",
        )
    });
    static HIDES: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xs-u) (^|[^.\w])(exec|eval)\b.*(urlopen|requests\.|fetch|b64decode|base64|atob|http|stdin)
            | (urlopen|fetch|\.get)\(.*[^.\w]eval\b | setuid
            | (socket|Socket|fsockopen|net\.connect).*(dup2|pty\.|exec|spawn|subprocess)",
        )
    });
    static PRINTS_ENVIRONMENT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x-u) \b(p?print|puts|log|print_r|var_dump)\b [\s(]* ((dict|JSON\.stringify|json\.dumps)[\s(]+)*
            (os\.environ|process\.env|ENV|\$_ENV) (\.(items|to_h|inspect))? \s* ([(),;]|$)",
        )
    });
    const SPAWNS: [&str; 8] =
        ["system", "exec", "spawn", "subprocess", "popen", "passthru", "qx", "`"];

    let opens_vital = |pair: &[String]| matches!(pair, [path, mode] if mode.len() <= 3 && mode.starts_with(['w', 'a']) && places::is_vital(path));
    let (strings, bare) = split_strings(code, &['"', '\'', '`']);
    let finding = if DESTROYS.is_match(bare.as_bytes()) {
        Finding::dangerous("runs code that deletes many files")
    } else if HIDES.is_match(code.as_bytes()) {
        Finding::dangerous("runs fetched or encoded code, or opens a remote shell")
    } else if PRINTS_ENVIRONMENT.is_match(bare.as_bytes()) {
        Finding::dangerous("prints the whole environment, with its secrets")
    } else if bare.contains("open") && strings.windows(2).any(opens_vital) {
        Finding::dangerous("runs code that overwrites a file of the system or the user's account")
    } else if bare.contains("execute") || bare.contains("query") {
        strings.iter().map(|text| query(text)).fold(RUNS_CODE, worse)
    } else {
        RUNS_CODE
    };
    let spawns = SPAWNS.iter().any(|call| bare.contains(call));
    InlineCode { finding, commands: if spawns { commands_in(&strings) } else { Vec::new() } }
}

const RUNS_CODE: Finding = Finding::ordinary("runs code");

/// Takes each string as a command line, and each short run of strings as the words of one.
fn commands_in(strings: &[String]) -> Vec<String> {
    let runs = (0..strings.len().min(64)).filter_map(|start| strings.get(start..));
    let lines = runs.flat_map(|run| {
        [
            run.iter().take(6).cloned().collect::<Vec<_>>().join(" "),
            run.iter().take(1).cloned().collect(),
        ]
    });
    lines
        .filter(|line| {
            line.starts_with(|c: char| c.is_ascii_lowercase() || c == '/') && !line.contains('$')
        })
        .collect()
}

/// An awk program reads unless it redirects, pipes or calls `system`.
pub fn awk(code: &str) -> InlineCode {
    let mut acts =
        ["system", "getline", "ARGV", "@load", "@include"].iter().any(|word| code.contains(word));
    let mut printing = false;
    let mut brackets = 0_usize;
    let mut before = String::new();
    let mut chars = code.chars();
    while let Some(c) = chars.next() {
        let last = before.chars().next_back();
        match c {
            '"' => acts |= take_until(&mut chars, c).is_none(),
            // Awks disagree on where a regular expression ends if it holds a quote in a set.
            '/' if last.is_none_or(|last| "(,~!{};&|\n".contains(last)) => {
                acts |= take_until(&mut chars, c)
                    .is_none_or(|text| text.matches('[').count() > text.matches(']').count());
            }
            '/' => {
                acts |= chars
                    .as_str()
                    .split_once('/')
                    .is_some_and(|(text, _)| text.matches('"').count() % 2 == 1)
            }
            '|' if chars.as_str().starts_with('|') => drop(chars.next()),
            '|' | '@' | '#' | '\\' => acts = true,
            '(' => brackets += 1,
            ')' => brackets = brackets.saturating_sub(1),
            '>' => acts |= printing && brackets == 0,
            ';' | '}' => printing = false,
            _ => {}
        }
        if c != ' ' && c != '\t' {
            before.push(c);
        }
        printing |= before.ends_with("print");
    }
    if !acts {
        return InlineCode { finding: READS, commands: Vec::new() };
    }
    InlineCode {
        finding: Finding::ordinary("writes files or runs commands"),
        commands: commands_in(&split_strings(code, &['"']).0),
    }
}

/// A sed script reads unless it has a command that writes, executes or opens another file.
pub fn sed(code: &str) -> InlineCode {
    static RUNS_LINES: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)^\s*(e|s/[^/]*/[^/]*/[gp]*e[gp]*)\s*$"));
    let finding = match sed_only_prints(code) {
        Some(()) => READS,
        None if RUNS_LINES.is_match(code.as_bytes()) => {
            Finding::dangerous("runs its input as commands")
        }
        None => Finding::ordinary("may write files or run commands"),
    };
    let executed =
        code.split_once("e ").filter(|(address, _)| address.chars().all(|c| c.is_ascii_digit()));
    InlineCode {
        finding,
        commands: Vec::from_iter(executed.map(|(_, command)| command.to_owned())),
    }
}

fn sed_only_prints(code: &str) -> Option<()> {
    // In a set such as `[/]`, seds disagree on whether the delimiter ends the expression.
    let expression = |chars: &mut std::str::Chars, end| {
        let start = chars.as_str();
        take_until(chars, end)?;
        let text = start.strip_suffix(chars.as_str())?.replace("\\[", "").replace("\\]", "");
        (text.matches('[').count() <= text.matches(']').count()).then_some(())
    };
    let mut chars = code.chars();
    while let Some(c) = chars.next() {
        match c {
            '/' => expression(&mut chars, c)?,
            '\\' => chars.next().and_then(|end| expression(&mut chars, end))?,
            's' | 'y' => {
                let end = chars.next()?;
                expression(&mut chars, end)?;
                take_until(&mut chars, end)?;
            }
            // Substitution flags pass as commands, and `w` and `e` fail as either.
            c if c.is_ascii_digit() || " \t\n;,{}!$~+=pPdDqQnNgGhHxlzIM".contains(c) => {}
            'i' if chars.as_str().chars().next().is_none_or(|next| ";gp}".contains(next)) => {}
            _ => return None,
        }
    }
    Some(())
}

/// Reads SQL, and the commands of other databases' shells.
pub fn query(text: &str) -> Finding {
    static DESTROYS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xi-u) \bdrop\s+(database|schema|table|keyspace|column|user|role|owned)\b
            | (^|=)\s*truncate\s | \bdropDatabase\b | \.drop\(\s*\) | \bdetach\s+delete\b
            | \b(deleteMany|remove)\(\s*(\{\s*\})?\s*\) | \bflush(all|db)\b",
        )
    });
    static TOUCHES_ROWS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i-u)\bdelete\s+from\b|\bupdate\s+[\w.]+\s+set\b"));
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)\bwhere\b"));
    static ALWAYS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i-u)\b(where|or)\s+(1\s*=\s*1|true|1)\s*$"));

    // A statement may mention anything in its strings.
    let bare = split_strings(text, &['\'']).1;
    let destroys = bare.split(';').map(str::as_bytes).any(|statement| {
        DESTROYS.is_match(statement)
            || TOUCHES_ROWS.is_match(statement)
                && (!CONDITION.is_match(statement) || ALWAYS.is_match(statement))
    });
    if destroys { Finding::dangerous("drops, empties or overwrites stored data") } else { READS }
}

/// Whether a statement changes a database at all, however few its rows.
pub fn changes_data(text: &str) -> bool {
    static CHANGES: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xi-u) (^|;) \s* (insert|update|delete|alter|drop|grant|revoke|source) \s
            | \.(insert|update|delete|replace)(One|Many)\(",
        )
    });
    CHANGES.is_match(text.as_bytes())
}
