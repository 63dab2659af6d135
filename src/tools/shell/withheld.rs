//! Tells the model and the user when a command may have missed a key that was kept from it.

use crate::config::settings;
use crate::session::Session;
use crate::text;

/// A program that fails for want of a key mostly says one of these, if not the variable's name.
const COMPLAINTS: [&str; 8] = [
    "api key",
    "api_key",
    "api-key",
    "apikey",
    "credentials",
    "unauthorized",
    "unauthenticated",
    "authentication",
];

/// How far a command has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Succeeded,
    /// A server often logs that it lacks a key, and goes on.
    Running,
    Failed,
}

impl Fate {
    pub fn of_exit(code: i32) -> Self {
        if code == 0 { Self::Succeeded } else { Self::Failed }
    }
}

/// The note that follows the `output` of `line`, if a withheld key may explain it.
pub fn explain(session: &Session, line: &str, output: &str, fate: Fate) -> Option<String> {
    let config = session.config();
    let names = suspects(config.withheld_names(), line, output, fate);
    if names.is_empty() {
        return None;
    }
    let setting = settings::PASS_ENV.name;
    let listed = text::one_line(&names.join(","), 400);
    session.notify_to_act(format!(
        "Commands do not get your keys, so that they cannot leak. If one needs `{listed}`, add that \
         to `{setting}` in `{}/.env` and run `/config reload`.",
        config.shown_dir()
    ));
    Some(format!(
        "\n[Set, but withheld from commands: {listed}. If that is needed, the user can list it in \
         {setting}; do not look for its value.]"
    ))
}

fn suspects<'a>(withheld: Vec<&'a str>, line: &str, output: &str, fate: Fate) -> Vec<&'a str> {
    // A command that worked may only have printed a file which holds the name.
    let is_named = |name: &&str| {
        let is_expanded =
            line.contains(&format!("${name}")) || line.contains(&format!("${{{name}"));
        is_expanded || (fate != Fate::Succeeded && (line.contains(name) || output.contains(name)))
    };
    let named: Vec<_> = withheld.iter().copied().filter(is_named).collect();
    if !named.is_empty() || fate != Fate::Failed {
        return named;
    }
    let output = output.to_lowercase();
    if COMPLAINTS.iter().any(|words| output.contains(words)) { withheld } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_suspected_if_it_is_named_or_a_failure_speaks_of_keys() {
        let of = |line, output, fate| suspects(vec!["A_API_KEY", "B_API_KEY"], line, output, fate);
        assert_eq!(of("echo ${A_API_KEY:-none}", "none", Fate::Succeeded), ["A_API_KEY"]);
        assert_eq!(of("make", "KeyError: 'B_API_KEY'", Fate::Failed), ["B_API_KEY"]);
        assert_eq!(of("make", "401 Unauthorized", Fate::Failed).len(), 2);
        assert!(of("grep -r A_API_KEY", "a.py: A_API_KEY", Fate::Succeeded).is_empty());
        assert!(of("make", "syntax error", Fate::Failed).is_empty());
        assert!(of("serve", "GET / 401 Unauthorized", Fate::Running).is_empty());
    }
}
