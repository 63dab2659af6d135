//! Which tools an agent's file gives it, and which of their uses it refuses or has asked about.

use std::io;

use crate::text;
use crate::text::front_matter::FrontMatter;

/// What an agent has if its file names no tools.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutTools {
    All,
    ThoseThatRead,
}

/// The later, the stricter. `Allow` only undoes an earlier line of the same file: it grants nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

/// Both patterns are in lower case, and their `*` is any text.
struct Rule {
    tool: String,
    /// The command, path or address that the rule is about.
    target: String,
    effect: Effect,
}

const ANY: &str = "*";

/// A tool is given to these methods as all the names that it goes by.
#[derive(Default)]
pub struct Limits {
    /// The names under `tools`. It is `None` if that is no list.
    listed: Option<Vec<String>>,
    /// The names under `disallowedTools`, and those that opencode's `tools` switches.
    switches: Vec<Rule>,
    /// This is opencode's `permission`.
    permissions: Vec<Rule>,
    pub only_reads: bool,
}

impl Limits {
    /// A limit that cannot be read fails the whole file, which would otherwise run without it.
    pub(super) fn parse(matter: &FrontMatter, without_tools: WithoutTools) -> io::Result<Self> {
        matter.check(|key| matches!(key, "tools" | "disallowedtools" | "permission"))?;
        let mut limits = Self::default();
        for (keys, value) in matter.inside("tools") {
            let effect = match value.to_lowercase().as_str() {
                "true" | "yes" | "on" => Effect::Allow,
                "false" | "no" | "off" => Effect::Deny,
                _ => return Err(misspelt("tools", value, "`true` or `false`")),
            };
            limits.switches.extend(opencode_rules(keys, effect));
        }
        match matter.text("tools") {
            Some(all) if matches!(&*all.to_lowercase(), "all" | "all tools" | "inherit") => {}
            Some(_) => limits.listed = Some(tool_names(matter, "tools")),
            None if limits.switches.is_empty() => {
                limits.only_reads = without_tools == WithoutTools::ThoseThatRead;
            }
            None => {}
        }
        for key in ["disallowedtools", "disallowed-tools", "disallowed_tools"] {
            let denial = |tool| Rule { tool, target: ANY.into(), effect: Effect::Deny };
            limits.switches.extend(tool_names(matter, key).into_iter().map(denial));
        }
        let for_all = matter.text("permission");
        let for_all = for_all.as_deref().map(|value| (&[] as &[String], value));
        for (keys, value) in for_all.into_iter().chain(matter.inside("permission")) {
            let effect = match value.to_lowercase().as_str() {
                "allow" => Effect::Allow,
                "ask" => Effect::Ask,
                "deny" => Effect::Deny,
                _ => return Err(misspelt("permission", value, "`allow`, `ask` or `deny`")),
            };
            limits.permissions.extend(opencode_rules(keys, effect));
        }
        Ok(limits)
    }

    /// The names in its list of tools, in lower case.
    pub fn listed(&self) -> &[String] {
        self.listed.as_deref().unwrap_or_default()
    }

    /// The listed names that mean none of these.
    pub fn listed_in_vain(&self, names: &[impl AsRef<str>]) -> Vec<&str> {
        let listed = self.listed().iter().map(String::as_str);
        listed.filter(|entry| !names_one_of(entry, names)).collect()
    }

    /// Whether the agent has this tool.
    pub fn allow(&self, names: &[impl AsRef<str>], only_reads: bool) -> bool {
        let is_listed = (self.listed.as_ref())
            .is_none_or(|listed| listed.iter().any(|entry| names_one_of(entry, names)));
        is_listed && (only_reads || !self.only_reads) && !self.take_away(names)
    }

    /// Whether the file says in so many words that the agent must not use this tool at all.
    pub fn take_away(&self, names: &[impl AsRef<str>]) -> bool {
        let denies_all = |rules: &[Rule]| {
            let mut own = rules.iter().rev().filter(|rule| names_one_of(&rule.tool, names));
            // A later line for some targets may be an exception to a denial of all.
            own.find(|rule| rule.target == ANY || rule.effect != Effect::Deny)
                .is_some_and(|rule| rule.effect == Effect::Deny)
        };
        denies_all(&self.switches) || denies_all(&self.permissions)
    }

    pub fn has_permissions(&self) -> bool {
        !self.permissions.is_empty()
    }

    /// What the last matching permission says of using a tool on a target, in any of its spellings.
    pub fn effect_on(&self, names: &[impl AsRef<str>], target: &[String]) -> Effect {
        let applies = |rule: &&Rule| {
            // A pattern such as `git push *` covers the command without arguments too.
            let alone = rule.target.strip_suffix(" *").unwrap_or(&rule.target);
            names_one_of(&rule.tool, names)
                && (names_one_of(&rule.target, target) || names_one_of(alone, target))
        };
        self.permissions.iter().rfind(applies).map_or(Effect::Allow, |rule| rule.effect)
    }
}

fn misspelt(key: &str, value: &str, expected: &str) -> io::Error {
    let value = text::code(text::one_line(value, 40));
    io::Error::other(format!("{value} under `{key}` is not {expected}"))
}

/// The names in a list of tools, without the bracketed part of `Bash(go build:*)`.
fn tool_names(matter: &FrontMatter, key: &str) -> Vec<String> {
    let mut outside_brackets = String::new();
    let mut depth = 0_usize;
    for character in matter.list(key).join(",").chars() {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside_brackets.push(character),
            _ => {}
        }
    }
    let words = outside_brackets.split([',', ' ', '\t', '\n']).filter(|word| !word.is_empty());
    words.map(|word| word.trim_start_matches('@').to_lowercase()).collect()
}

/// `keys` are the tool and the target, where the file gives them. For opencode, `edit` covers
/// writing a whole file too.
fn opencode_rules(keys: &[String], effect: Effect) -> Vec<Rule> {
    let key = |index: usize| keys.get(index).map_or(ANY, String::as_str);
    let tools = if key(0) == "edit" { vec!["edit", "write"] } else { vec![key(0)] };
    let rule = |tool: &str| Rule { tool: tool.into(), target: key(1).into(), effect };
    tools.into_iter().map(rule).collect()
}

fn names_one_of(pattern: &str, texts: &[impl AsRef<str>]) -> bool {
    texts.iter().any(|given| text::fits(pattern, &given.as_ref().to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(block: &str) -> Limits {
        Limits::parse(&FrontMatter::parse(block), WithoutTools::All).unwrap()
    }

    #[test]
    fn a_list_is_read_however_it_is_written() {
        for tools in ["Read, Bash(a, b:*)", "[read, 'Bash(x y)']", "Read Bash", "\n- READ\n- bash"]
        {
            assert_eq!(limits(&format!("tools: {tools}")).listed(), ["read", "bash"], "{tools}");
        }
        assert!(!limits("tools: []").allow(&["read"], true));
        for all in ["tools:", "tools: *", "tools: '*'", "tools: All tools", "color: red"] {
            assert!(limits(all).allow(&["Write"], false), "{all}");
        }
    }

    #[test]
    fn the_last_matching_permission_wins() {
        let limits = limits("permission:\n  edit: deny\n  bash:\n    '*': deny\n    git *: ask\n");
        assert!(!limits.allow(&["write"], false) && limits.allow(&["bash"], false));
        let effect = |line: &str| limits.effect_on(&["bash"], &[line.to_owned()]);
        assert_eq!(
            ["git", "git log", "gitk"].map(effect),
            [Effect::Ask, Effect::Ask, Effect::Deny]
        );
    }
}
