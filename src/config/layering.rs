//! Builds a snapshot: the environment first, then each `.env` file for what is still unset.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kind::Switch;
use super::{Config, Source, dotenv, secrets, settings};
use crate::auth::Redactor;
use crate::sys::fs;
use crate::{text, trust};

const MAX_FILE: u64 = 1 << 20;

const PROVIDER_SWITCHES: &[&str] = &["OPENAI_USE_RESPONSES", "MOONSHOT_THINKING", "OLLAMA_ENABLED"];

/// How the providers' variables start.
const PROVIDER_PREFIXES: &[&str] = &[
    "OPENAI_",
    "ANTHROPIC_",
    "GOOGLEAI_",
    "XAI_",
    "ZAI_",
    "MINIMAX_",
    "MOONSHOT_",
    "OPENROUTER_",
    "COPILOT_",
    "GITHUB_COPILOT_",
    "OLLAMA_",
    "BEDROCK_",
    "AWS_BEARER_TOKEN_BEDROCK",
];

impl Config {
    /// The process's environment over the user's `.env` files.
    pub fn load() -> Self {
        Self::build(None, Redactor::default())
    }

    /// A snapshot with a project's `.env`, as far as the project is trusted. Blocks.
    pub fn for_project(self: &Arc<Self>, project: &Path) -> Arc<Self> {
        Arc::new(Self::build(Some(real(project)), self.redactor.for_another_configuration()))
    }

    /// The files read again, with the values set for the session kept. Blocks.
    pub fn reloaded(&self) -> Self {
        let mut fresh = Self::build(self.project.clone(), self.redactor.clone());
        let own = self.values.iter().filter(|(_, (_, source))| *source == Source::Session);
        fresh.values.extend(own.map(|(name, value)| (name.clone(), value.clone())));
        fresh
    }

    fn build(project: Option<PathBuf>, redactor: Redactor) -> Self {
        let values: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| {
                Some((name.into_string().ok()?, (value.into_string().ok()?, Source::Environment)))
            })
            .collect();
        secrets::remember(&redactor, values.iter().map(|(name, (value, _))| (name, value)));
        let mut config = Self {
            values,
            home: std::env::home_dir().unwrap_or_default(),
            project,
            lent: Vec::new(),
            stored: Arc::default(),
            redactor,
            files: Vec::new(),
            problems: Vec::new(),
        };
        config.add_files();
        if config.project.is_some() {
            config.read_logins();
        }
        config.check_settings();
        config
    }

    fn check_settings(&mut self) {
        let own = settings::ALL.iter().map(|row| (row.name, row.default, row.check));
        let switches = PROVIDER_SWITCHES
            .iter()
            .map(|name| (*name, "", settings::check::<Switch> as settings::Check));
        for (name, default, check) in own.chain(switches) {
            if let Some(value) = self.var(name)
                && let Err(advice) = check(value)
            {
                let value = text::one_line(value, 40);
                let stays =
                    if default.is_empty() { "unset".into() } else { format!("at {default}") };
                self.problems.push(format!(
                    "{name} cannot be `{value}`, so it stays {stays}; write {advice}."
                ));
            }
        }
        if self.get(&settings::TLS_INSECURE) {
            let name = settings::TLS_INSECURE.name;
            self.problems.push(format!("{name} is on: servers' certificates are not checked."));
        }
    }

    fn add_files(&mut self) {
        if let Some(named) = self.get(&settings::DOTENV) {
            if !named.exists() {
                let (name, path) = (settings::DOTENV.name, named.display());
                self.problems.push(format!("{name} names {path}, which does not exist."));
            }
            self.add_file(&named, || true);
        }
        let (own, project) = (self.dir(), self.project.clone());
        let mut offered = Vec::new();
        for dir in std::env::current_dir().into_iter().chain(project.clone()) {
            let users = || {
                [own.parent(), Some(&own)].into_iter().flatten().any(|known| real(known) == dir)
                    || !is_a_projects(&dir, project.as_deref())
                    || trust::is_trusted(&own, &dir)
            };
            offered.extend(self.add_file(&dir.join(".env"), users));
        }
        self.add_file(&own.join(".env"), || true);
        for (name, value) in offered {
            if !self.values.contains_key(&name) {
                self.lent.push(name.clone());
                self.values.insert(name, value);
            }
        }
    }

    /// Returns the keys of a file that is not trusted, which must wait for the user's own.
    fn add_file(
        &mut self,
        path: &Path,
        trusted: impl FnOnce() -> bool,
    ) -> Vec<(String, (String, Source))> {
        let variables = self.read(path);
        let trusted = variables.is_empty() || trusted();
        let (mut keys, mut ignored) = (Vec::new(), Vec::new());
        secrets::remember(&self.redactor, variables.iter());
        let small = |name: &&String| !is_ours(name) && is_ours(&name.to_uppercase());
        if let Some(name) = variables.keys().find(small).filter(|_| trusted) {
            let (name, path) = (text::one_line(name, 80), path.display());
            self.problems.push(format!("{path}: {name} counts only if it is written in capitals."));
        }
        // A blank line of a template, such as `OPENAI_API_KEY=`, hides no value of a later file.
        for (name, value) in variables.into_iter().filter(|(_, value)| !value.is_empty()) {
            let value = (value, Source::File(path.to_owned()));
            if trusted || only_chooses_a_model(&name) {
                self.values.entry(name).or_insert(value);
            } else if is_a_providers(&name) && secrets::is_credential(&name) {
                keys.push((name, value));
            } else if is_ours(&name) {
                ignored.push(name);
            }
        }
        if !ignored.is_empty() {
            self.problems.push(format!(
                "Ignored {} in {}, as this project is not trusted. If it is yours, run \
                 `/policy trust` or `chatcli policy trust`.",
                text::one_line(&ignored.join(", "), 400),
                path.display(),
            ));
        }
        keys
    }

    fn read(&mut self, path: &Path) -> BTreeMap<String, String> {
        // A directory of this name is a Python environment.
        if !path.exists() || path.is_dir() || self.files.iter().any(|read| real(read) == real(path))
        {
            return BTreeMap::new();
        }
        self.files.push(path.to_owned());
        let (variables, faults) = match fs::read_text(path, MAX_FILE) {
            Ok(text) => dotenv::parse(&text, is_ours),
            Err(error) => (BTreeMap::new(), vec![format!("not read: {error}")]),
        };
        self.problems.extend(faults.iter().map(|fault| format!("{}: {fault}.", path.display())));
        variables
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether someone else may have written this directory. Before a session names its project, any
/// directory may turn out to be it.
fn is_a_projects(dir: &Path, project: Option<&Path>) -> bool {
    project.is_none_or(|project| dir.starts_with(project))
        || dir.ancestors().any(|dir| dir.join(".git").exists())
}

fn is_a_providers(name: &str) -> bool {
    PROVIDER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn only_chooses_a_model(name: &str) -> bool {
    [settings::PROVIDER.name, settings::MODEL.name].contains(&name)
        || (is_a_providers(name) && (name.ends_with("_MODEL") || name.ends_with("_MAX_TOKENS")))
}

/// A project's `.env` mostly serves the project itself, and that part is not worth a warning.
fn is_ours(name: &str) -> bool {
    is_a_providers(name)
        || name.starts_with("CHATCLI_")
        || name.to_uppercase().ends_with("_PROXY")
        || settings::ALL.iter().any(|setting| setting.name == name)
}
