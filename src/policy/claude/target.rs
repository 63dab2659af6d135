//! What one rule, `Tool` or `Tool(specifier)`, is about.

use std::path::Path;

use url::Url;

use super::path_pattern::{Anchors, PathPattern};
use super::tool::{ClaudeTool, UNNAMED_AGENT};
use crate::policy::decision::Decision;
use crate::policy::subject::{Subject, unquoted};
use crate::text::fits;

/// The subject of the `git` tool is this and its subcommand.
const GIT_TOOL: &str = "@coder git-";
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
    /// This and `Skill` hold a name in lower case, in which `*` is any text.
    Agent(String),
    Skill(String),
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
        let tool = match ClaudeTool::named(name) {
            Some(tool) => tool,
            // A rule that allows an unknown tool is idle, but one against it may be a misspelling.
            None if decision == Decision::Allow => return Ok(None),
            None => return Err("it names no tool that this agent has".into()),
        };
        let specifier = match tool {
            ClaudeTool::TodoWrite if decision == Decision::Allow => return Ok(None),
            ClaudeTool::TodoWrite => return Err("the to-do list is always allowed".into()),
            _ if given.is_empty() || given == "*" => Specifier::Any,
            ClaudeTool::Bash => Specifier::Command(unquoted(given)),
            // Claude Code lets these allow nothing. Whoever wrote one to tighten means it all the same.
            ClaudeTool::Write | ClaudeTool::Grep | ClaudeTool::Glob
                if decision == Decision::Allow =>
            {
                return Ok(None);
            }
            ClaudeTool::Read
            | ClaudeTool::Edit
            | ClaudeTool::Write
            | ClaudeTool::Grep
            | ClaudeTool::Glob => Specifier::Paths(PathPattern::parse(given, anchors)?),
            ClaudeTool::WebFetch => match given.strip_prefix("domain:") {
                Some(domain) => Specifier::Domain(domain.trim().to_ascii_lowercase()),
                None => return Err("write it as `WebFetch(domain:example.com)`".into()),
            },
            ClaudeTool::Agent => Specifier::Agent(given.to_lowercase()),
            ClaudeTool::Skill => {
                Specifier::Skill(given.trim_end_matches([':', ' ', '*']).to_lowercase())
            }
            ClaudeTool::WebSearch | ClaudeTool::AskUserQuestion => {
                return Err("this tool takes no specifier".into());
            }
        };
        Ok(Some(Self { tools: tool.ruled_subjects(), specifier }))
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
            // The `git` tool must not be a way around a rule against the same command.
            Specifier::Command(pattern) if subject.tool.starts_with(GIT_TOOL) => {
                decision != Decision::Allow
                    && fits_command(pattern, &subject.tool.replacen(GIT_TOOL, "git ", 1))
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
            Specifier::Agent(pattern) => fits(
                pattern,
                &argument("agent").map_or(UNNAMED_AGENT, String::as_str).to_lowercase(),
            ),
            Specifier::Skill(pattern) => {
                argument("name").is_some_and(|name| fits(pattern, &name.to_lowercase()))
            }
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
            Specifier::Command(text)
            | Specifier::Domain(text)
            | Specifier::Agent(text)
            | Specifier::Skill(text) => {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::action::EXEC;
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
