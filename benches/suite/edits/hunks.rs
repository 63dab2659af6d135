//! Reads the hunks of a repository's commits.

use std::path::Path;
use std::process::Command;

const MAX_FILE: usize = 60_000;
const MAX_HUNK_LINES: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Context,
    Removed,
    Added,
}

#[derive(Clone, PartialEq)]
pub struct Line {
    pub sign: Sign,
    pub text: String,
}

/// One hunk of a commit, with the whole file before and after it.
pub struct Hunk {
    /// It names the file and its version, for a report.
    pub origin: String,
    pub before: String,
    pub after: String,
    /// The number of the first line.
    pub start: usize,
    pub lines: Vec<Line>,
}

/// Gives the texts of the lines that do not have the sign `left_out`.
pub fn side(lines: &[Line], left_out: Sign) -> Vec<&str> {
    lines.iter().filter(|line| line.sign != left_out).map(|line| line.text.as_str()).collect()
}

/// Gives up to `count` hunks, spread evenly over the latest commits.
pub fn sample(repository: &Path, count: usize) -> Vec<Hunk> {
    let arguments = "log -500 --no-merges --format= --patch -U3 --full-index --no-renames \
                     --diff-filter=M --no-ext-diff --no-textconv --no-color";
    let log = String::from_utf8_lossy(&git(repository, arguments)).into_owned();
    let mut found = Vec::new();
    for file in log.split("\ndiff --git ") {
        let mut parts = file.split("\n@@ -");
        let header = parts.next().unwrap_or_default();
        let field = |name| header.lines().find_map(|line: &str| line.strip_prefix(name));
        if let Some((blob, _)) = field("index ").and_then(|blobs| blobs.split_once("..")) {
            found.extend(parts.map(|hunk| (blob, field("--- a/").unwrap_or_default(), hunk)));
        }
    }
    let stride = (found.len() / count).max(1);
    let spread = found.into_iter().step_by(stride);
    spread
        .filter_map(|(blob, name, hunk)| parse(repository, blob, name, hunk))
        .take(count)
        .collect()
}

/// Gives `None` for a hunk that no model would make with a patch tool.
fn parse(repository: &Path, blob: &str, name: &str, hunk: &str) -> Option<Hunk> {
    let (header, body) = hunk.split_once('\n')?;
    let start: usize = header.split([',', ' ']).next()?.parse().ok()?;
    let line = |line: &str| {
        let sign = match line.chars().next()? {
            ' ' => Sign::Context,
            '-' => Sign::Removed,
            '+' => Sign::Added,
            _ => return None,
        };
        Some(Line { sign, text: line[1..].to_owned() })
    };
    let mut lines: Vec<Line> = body.lines().map(line).collect::<Option<_>>()?;
    let before = String::from_utf8(git(repository, &format!("cat-file blob {blob}"))).ok()?;
    let is_plain = before.ends_with('\n') && !before.contains('\r') && !hunk.contains('\r');
    if !is_plain || before.len() > MAX_FILE || lines.len() > MAX_HUNK_LINES {
        return None;
    }

    let file: Vec<&str> = before.lines().collect();
    let mut first = start.checked_sub(1)?;
    let mut end = first + side(&lines, Sign::Added).len();
    // A model is told to quote enough lines to name one place, so the context grows until it does.
    let context = |index: usize| Line { sign: Sign::Context, text: file[index].to_owned() };
    while !is_unique(&file, file.get(first..end)?) {
        if first == 0 && end == file.len() {
            return None;
        }
        if first > 0 {
            first -= 1;
            lines.insert(0, context(first));
        }
        if end < file.len() {
            lines.push(context(end));
            end += 1;
        }
    }
    let after = [&file[..first], &side(&lines, Sign::Removed), &file[end..]].concat();
    let after = after.iter().map(|line| format!("{line}\n")).collect();
    Some(Hunk {
        origin: format!("{name} (blob {blob:.10})"),
        before,
        after,
        start: first + 1,
        lines,
    })
}

fn is_unique(file: &[&str], quote: &[&str]) -> bool {
    let squeeze = |lines: &[&str]| lines.concat().replace(char::is_whitespace, "");
    let file = squeeze(file);
    let quote = squeeze(quote);
    !quote.is_empty() && file.find(&quote) == file.rfind(&quote)
}

fn git(repository: &Path, arguments: &str) -> Vec<u8> {
    let mut command = Command::new("git");
    command.arg("-C").arg(repository).args(arguments.split(' '));
    let output = command.output().expect("git is installed");
    let is_log = arguments.starts_with("log");
    assert!(output.status.success() || !is_log, "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
