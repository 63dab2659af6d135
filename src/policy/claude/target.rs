//! What one rule, `Tool` or `Tool(specifier)`, is about.

use std::path::Path;

use url::Url;

use super::path_pattern::{Anchors, PathPattern};
use crate::policy::action::EXEC;
use crate::policy::decision::Decision;
use crate::policy::subject::{Subject, unquoted};

const READING: &[&str] = &["@coder read", "@coder tree", "@coder search", "@lsp"];
const EDITING: &[&str] = &["@coder write", "@coder patch", "@coder delete", "@coder move"];
const PATH_ARGUMENTS: [&str; 3] = ["file", "dir", "dest"];

pub struct Target {
    /// The subjects of our tools that it means. Any subcommand may follow one.
    tools: &'static [&'static str],
    specifier: Specifier,
}

enum Specifier {
    Any,
    /// In the pattern, `*` is any text.
    Command(String),
    Paths(PathPattern),
    Domain(String),
    /// The argument of this name has this value, in which `*` is any text.
    Argument(&'static str, String),
    /// A server, as `mcp__server`, or tools of it.
    Mcp(String),
}

impl Target {
    /// Gives `None` for a rule that can have no effect here, as one for a tool that we do not have.
    pub fn parse(
        rule: &str,
        decision: Decision,
        anchors: &Anchors,
    ) -> Result<Option<Self>, String> {
        let rule = rule.trim();
        let (name, given) = match rule.split_once('(') {
            Some((name, rest)) => {
                (name.trim(), rest.strip_suffix(')').ok_or("its bracket is not closed")?.trim())
            }
            None => (rule, ""),
        };
        if name.starts_with("mcp__") {
            return Ok(Some(Self { tools: &[], specifier: Specifier::Mcp(name.to_owned()) }));
        }
        let name = name.to_ascii_lowercase();
        let tools = match &*name {
            "bash" => &[EXEC][..],
            "read" => READING,
            "edit" | "multiedit" => EDITING,
            "write" => &["@coder write"],
            "grep" => &["@coder search"],
            "glob" | "ls" => &["@coder tree"],
            "webfetch" => &["@webfetch"],
            "websearch" => &["@websearch"],
            "agent" | "task" => &["@coder delegate"],
            "skill" => &["@skill"],
            "askuserquestion" => &["@ask"],
            // A rule that allows an unknown tool is idle, but one against it may be a misspelling.
            _ if decision == Decision::Allow => return Ok(None),
            _ => return Err("it names no tool that this agent has".into()),
        };
        let specifier = match &*name {
            _ if given.is_empty() || given == "*" => Specifier::Any,
            "bash" => Specifier::Command(unquoted(given)),
            // Claude Code lets these allow nothing. Whoever wrote one to tighten means it all the same.
            "write" | "grep" | "glob" | "ls" if decision == Decision::Allow => return Ok(None),
            "webfetch" => match given.strip_prefix("domain:") {
                Some(domain) => Specifier::Domain(domain.trim().to_ascii_lowercase()),
                None => return Err("write it as `WebFetch(domain:example.com)`".into()),
            },
            "agent" | "task" => Specifier::Argument("agent", given.to_owned()),
            "skill" => {
                Specifier::Argument("name", given.trim_end_matches([':', ' ', '*']).to_owned())
            }
            "websearch" | "askuserquestion" => return Err("this tool takes no specifier".into()),
            _ => Specifier::Paths(PathPattern::parse(given, anchors)?),
        };
        Ok(Some(Self { tools, specifier }))
    }

    pub fn matches(&self, subject: &Subject, decision: Decision) -> bool {
        let is_tool = |tool: &&str| {
            subject
                .tool
                .strip_prefix(tool)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let argument = |key| subject.arguments.get(key);
        match &self.specifier {
            Specifier::Mcp(pattern) => {
                fits(pattern, &subject.tool) || subject.tool.starts_with(&format!("{pattern}__"))
            }
            _ if !self.tools.iter().any(is_tool) => false,
            Specifier::Any => true,
            Specifier::Command(pattern) => {
                argument("cmd").is_some_and(|line| fits_command(pattern, &unquoted(line)))
            }
            Specifier::Paths(pattern) => {
                let paths = PATH_ARGUMENTS.into_iter().filter_map(argument);
                let matched: Vec<_> = paths.map(|path| pattern.matches(Path::new(path))).collect();
                // A move is allowed only if both of its ends are.
                matched.contains(&true)
                    && (decision != Decision::Allow || !matched.contains(&false))
            }
            Specifier::Domain(domain) => {
                let url = argument("url").and_then(|url| Url::parse(url).ok());
                let host = url.as_ref().and_then(Url::host_str);
                host.is_some_and(|host| fits(domain, host.trim_end_matches('.')))
            }
            Specifier::Argument(key, pattern) => argument(*key)
                .is_some_and(|value| fits(&pattern.to_lowercase(), &value.to_lowercase())),
        }
    }

    pub fn is_specific(&self) -> bool {
        !matches!(self.specifier, Specifier::Any | Specifier::Mcp(_))
    }

    pub fn paths(&self) -> Option<&PathPattern> {
        match &self.specifier {
            Specifier::Paths(pattern) => Some(pattern),
            _ => None,
        }
    }

    /// The command that it names, if it takes any further arguments and has no other wildcard.
    pub fn command_start(&self) -> Option<&str> {
        let Specifier::Command(pattern) = &self.specifier else { return None };
        let start = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"))?;
        (!start.contains('*')).then_some(start)
    }

    /// The length of the pattern of ours that would say the same, by which rules are ranked.
    pub fn length(&self) -> usize {
        let tool = self.tools.iter().map(|tool| tool.len()).max().unwrap_or(0);
        tool + match &self.specifier {
            Specifier::Any => 0,
            Specifier::Mcp(name) => name.len(),
            Specifier::Paths(pattern) => " --file ".len() + pattern.start.as_os_str().len(),
            Specifier::Command(text) | Specifier::Domain(text) | Specifier::Argument(_, text) => {
                " --cmd ".len() + text.trim_end_matches([':', ' ', '*']).len()
            }
        }
    }
}

/// A pattern that ends in ` *` or `:*` also fits its start alone. The older `:*` lets a script's
/// name go on after a colon, as in `npm run test:unit`.
fn fits_command(pattern: &str, line: &str) -> bool {
    let (start, continuations) = match (pattern.strip_suffix(":*"), pattern.strip_suffix(" *")) {
        (Some(start), _) => (start.trim_end(), &["", " *", ":*"][..]),
        (_, Some(start)) => (start, &["", " *"][..]),
        _ => (pattern, &[""][..]),
    };
    continuations.iter().any(|rest| fits(&format!("{start}{rest}"), line))
}

/// Whether the whole text fits a pattern in which `*` is any text.
fn fits(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::claude::path_pattern::tests::anchors;

    fn matches(rule: &str, tool: &str, key: &'static str, value: &str) -> bool {
        let target = Target::parse(rule, Decision::Ask, &anchors()).unwrap().unwrap();
        target.matches(&Subject::new(tool, [(key, value.to_owned())].into()), Decision::Ask)
    }

    #[test]
    fn a_command_is_matched_whole_by_its_start_or_with_wildcards() {
        for (rule, matched, unmatched) in [
            ("Bash(npm  test)", "npm 'test'", "npm test -u"),
            ("Bash(npm run *)", "npm run", "npm runner"),
            ("Bash(npm run test:*)", "npm run test:unit", "npm run tests"),
            ("Bash(git * main)", "git push origin main", "git push main2"),
            ("Bash(ls*)", "lsof -i", "als"),
        ] {
            assert!(matches(rule, EXEC, "cmd", matched), "{rule}");
            assert!(!matches(rule, EXEC, "cmd", unmatched), "{rule}");
        }
    }

    #[test]
    fn a_domain_and_a_server_are_matched_whole() {
        let fetches = |rule, url| matches(rule, "@webfetch", "url", url);
        assert!(fetches("WebFetch(domain:a.test)", "https://A.test./x"));
        assert!(!fetches("WebFetch(domain:a.test)", "https://a.test.b.test/"));
        assert!(fetches("WebFetch(domain:*.a.test)", "http://www.a.test:8/"));
        for rule in ["mcp__db", "mcp__db__*", "mcp__db__drop"] {
            assert!(matches(rule, "mcp__db__drop", "", ""), "{rule}");
            assert!(!matches(rule, "mcp__dbx__drop", "", ""), "{rule}");
        }
    }
}
