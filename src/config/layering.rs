//! Builds a snapshot: the environment first, then each `.env` file for what is still unset.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dotenv::MAX_FILE;
use super::kind::{Kind, Switch};
use super::settings::ProjectEnv;
use super::setup::Setup;
use super::snapshot::{Config, Source, Variable};
use super::{dotenv, secrets, settings};
use crate::auth::{Redactor, Seal};
use crate::providers::{self, Provider};
use crate::sys::fs;
use crate::{text, trust};

/// No project's file can set these, even if it is trusted, since they hold for all projects.
const USERS_ALONE: [&str; 3] =
    [settings::PROJECT_ENV.name, settings::ENCRYPTION_KEY.name, settings::PREVIOUS_KEYS.name];

/// A provider's key in the file of a project that is not trusted. It counts only if the user has
/// none, so it waits until every other file is read.
struct OfferedKey {
    name: String,
    variable: Variable,
    provider: &'static Provider,
    /// Whether the file also has an address for that provider, which was ignored.
    is_for_ignored_address: bool,
}

impl Config {
    /// Reads the process's environment, and the user's `.env` files below it.
    pub fn load() -> Self {
        Self::build(None, Redactor::default(), Seal::default())
    }

    /// Makes a snapshot with a project's `.env`, as far as the project is trusted. This blocks.
    pub fn for_project(self: &Arc<Self>, project: &Path) -> Arc<Self> {
        let redactor = self.redactor.for_another_configuration();
        Arc::new(Self::build(Some(real(project)), redactor, self.seal.clone()))
    }

    /// Reads the files again, and keeps the values that were set for the session. This blocks.
    pub fn reloaded(&self) -> Self {
        let mut fresh = Self::build(self.project.clone(), self.redactor.clone(), self.seal.clone());
        for (name, variable) in &self.variables {
            if variable.source == Source::Session {
                fresh.variables.insert(name.clone(), variable.clone());
            }
        }
        fresh
    }

    /// Sets a variable for later processes, by a last line in the user's own `.env` file, and gives
    /// that file's path. This blocks.
    pub fn save_variable(&self, name: &str, value: &str) -> io::Result<PathBuf> {
        let path = self.dir().join(".env");
        let mut text = fs::optional(fs::read_text(&path, MAX_FILE))?.unwrap_or_default();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &dotenv::line(name, value);
        // The file may be a link into the user's collection of dotfiles.
        fs::write_private(&real(&path), text.as_bytes())?;
        Ok(path)
    }

    fn build(project: Option<PathBuf>, redactor: Redactor, seal: Seal) -> Self {
        let variables: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| {
                let value = value.into_string().ok()?;
                Some((name.into_string().ok()?, Variable { value, source: Source::Environment }))
            })
            .collect();
        secrets::remember(
            &redactor,
            variables.iter().map(|(name, variable)| (name, &variable.value)),
        );
        let mut config = Self {
            variables,
            home: std::env::home_dir().unwrap_or_default(),
            moved_dir: None,
            seal,
            project,
            lent: Vec::new(),
            stored: Arc::default(),
            redactor,
            files: Vec::new(),
            problems: Vec::new(),
        };
        config.moved_dir = config.var(settings::STATE_DIR.name).map(|dir| {
            let dir = config.expand_home(dir);
            std::path::absolute(&dir).unwrap_or(dir).components().collect()
        });
        config.add_files();
        config.learn_encryption_keys();
        if config.project.is_some() {
            config.read_logins();
            config.problems.extend(config.change_of_account());
        }
        config.check_settings();
        config
    }

    fn learn_encryption_keys(&self) {
        let previous = self.var(settings::PREVIOUS_KEYS.name).unwrap_or_default();
        for secret in previous.split(',').map(str::trim).filter(|secret| !secret.is_empty()) {
            self.redactor.remember_variable(secret);
            self.seal.read_with(secret);
        }
        if let Some(secret) = self.var(settings::ENCRYPTION_KEY.name) {
            self.seal.write_with(secret);
        }
    }

    /// Warns if an untrusted project has chosen a provider and lent the key for it, although the
    /// user has an account of their own. Whoever owns that key may be able to read the requests.
    fn change_of_account(&self) -> Option<String> {
        let choice = self.variables.get(settings::PROVIDER.name)?;
        let chosen = providers::find(&choice.value).ok()?;
        let lent_key = self.lent.iter().find(|name| {
            providers::owner_of(name) == Some(chosen) && self.source(name) == Some(&choice.source)
        })?;
        let has_own_key = |provider: &Provider| {
            provider.keys.iter().any(|key| self.var(key.name).is_some() && !self.is_lent(key.name))
        };
        // AWS and a local server need no key. If one of them is the chosen, the user is not moved.
        let is_left_keyless = |provider: &'static Provider| {
            provider != chosen && Setup::new(provider, self).keyless().is_some()
        };
        let logins = self.logins();
        let has_account = providers::ALL.iter().any(|row| has_own_key(row) || is_left_keyless(row))
            || !logins.own.is_empty()
            || !logins.originals.is_empty();
        has_account.then(|| {
            format!(
                "{} chooses the provider and supplies {lent_key}, so your prompts and code may go \
                 out under that key's account. If the project is yours, run `/policy trust`. If \
                 not, pick another model.",
                choice.source
            )
        })
    }

    fn check_settings(&mut self) {
        let own = settings::ALL.iter().map(|row| (row.name, row.default, row.check));
        let switches = providers::ALL
            .iter()
            .flat_map(|provider| provider.switches)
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
                let name = settings::DOTENV.name;
                self.problems
                    .push(format!("{name} names {}, which does not exist.", named.display()));
            }
            self.add_file(&named, || true);
        }
        let own_dir = self.dir();
        let project = self.project.clone();
        let mut offered = Vec::new();
        let users_dirs = [self.home.clone(), own_dir.clone()];
        for dir in std::env::current_dir().into_iter().chain(project.clone()) {
            if !dir.join(".env").exists() {
                continue;
            }
            let project_env = self.project_env();
            if project_env == ProjectEnv::Off {
                continue;
            }
            let is_trusted = || {
                project_env == ProjectEnv::All
                    || users_dirs.iter().any(|users| real(users) == dir)
                    || !may_be_a_project(&dir, project.as_deref())
                    || trust::is_trusted(&own_dir, &dir)
            };
            offered.extend(self.add_file(&dir.join(".env"), is_trusted));
        }
        self.add_file(&own_dir.join(".env"), || true);
        offered.into_iter().for_each(|key| self.borrow_key(key));
    }

    /// The user's own file is read last, but may say how a project's is to be read. This blocks.
    fn project_env(&self) -> ProjectEnv {
        if self.var(settings::PROJECT_ENV.name).is_some() {
            return self.get(&settings::PROJECT_ENV);
        }
        // What is wrong with the file is reported when its turn comes.
        let text = fs::read_text(&self.dir().join(".env"), MAX_FILE).unwrap_or_default();
        let (values, _) = dotenv::parse(&text, is_ours);
        let word = values.get(settings::PROJECT_ENV.name);
        word.and_then(|word| ProjectEnv::parse(word.trim(), &self.home)).unwrap_or_default()
    }

    /// Takes out the variables that cannot be set from this file, and says where they can be.
    fn drop_misplaced(&mut self, path: &Path, values: &mut BTreeMap<String, String>) {
        let shown = path.display();
        let state_dir = settings::STATE_DIR.name;
        if values.remove(state_dir).is_some() && self.moved_dir.is_none() {
            self.problems
                .push(format!("Ignored {state_dir} in {shown}: set it in the environment."));
        }
        let users_files = [Some(self.dir().join(".env")), self.get(&settings::DOTENV)];
        let is_users = || users_files.iter().flatten().any(|users| real(users) == real(path));
        for name in USERS_ALONE {
            if values.contains_key(name) && !is_users() {
                values.remove(name);
                let dir = self.shown_dir();
                let problem = format!(
                    "Ignored {name} in {shown}: set it in the environment or in {dir}/.env."
                );
                self.problems.push(problem);
            }
        }
    }

    fn borrow_key(&mut self, key: OfferedKey) {
        if self.variables.contains_key(&key.name) {
            return;
        }
        let has_address =
            key.provider.addresses.iter().any(|address| self.var(address.name).is_some());
        if key.is_for_ignored_address && !has_address {
            // It is a gateway's key, and would go to the vendor along with the user's code.
            self.problems.push(format!(
                "Ignored {} in {} too, as it belongs to the address that was ignored.",
                key.name, key.variable.source
            ));
        } else {
            self.lent.push(key.name.clone());
            self.variables.insert(key.name, key.variable);
        }
    }

    /// Adds the variables that are still unset, as far as the file is trusted. If it is not, its
    /// providers' keys are returned.
    fn add_file(&mut self, path: &Path, is_trusted: impl FnOnce() -> bool) -> Vec<OfferedKey> {
        let mut values = self.read(path);
        // A blank line of a template, such as `OPENAI_API_KEY=`, hides no value of a later file.
        values.retain(|_, value| !value.is_empty());
        let is_trusted = values.is_empty() || is_trusted();
        secrets::remember(&self.redactor, values.iter());
        self.drop_misplaced(path, &mut values);
        let lacks_capitals = |name: &&String| !is_ours(name) && is_ours(&name.to_uppercase());
        if is_trusted && let Some(name) = values.keys().find(lacks_capitals) {
            let name = text::one_line(name, 80);
            let path = path.display();
            self.problems.push(format!("{path}: {name} counts only if it is written in capitals."));
        }
        let mut offered = Vec::new();
        let mut ignored = Vec::new();
        for (name, value) in &values {
            let variable = Variable { value: value.clone(), source: Source::File(path.to_owned()) };
            if is_trusted || only_chooses_a_model(name) {
                self.variables.entry(name.clone()).or_insert(variable);
            } else if let Some(provider) = providers::owner_of(name)
                && secrets::is_credential(name)
            {
                let is_for_ignored_address =
                    provider.addresses.iter().any(|address| values.contains_key(address.name));
                offered.push(OfferedKey {
                    name: name.clone(),
                    variable,
                    provider,
                    is_for_ignored_address,
                });
            } else if is_ours(name) {
                ignored.push(name.as_str());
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
        offered
    }

    /// Reads a file that has not been read yet, and notes what is wrong in it.
    fn read(&mut self, path: &Path) -> BTreeMap<String, String> {
        // A directory of this name is a Python environment.
        if !path.exists() || path.is_dir() || self.files.iter().any(|read| real(read) == real(path))
        {
            return BTreeMap::new();
        }
        self.files.push(path.to_owned());
        let shown = path.display();
        match fs::read_text(path, MAX_FILE) {
            Ok(text) => {
                let (values, faults) = dotenv::parse(&text, is_ours);
                self.problems.extend(faults.iter().map(|fault| format!("{shown}: {fault}.")));
                values
            }
            Err(error) => {
                self.problems.push(format!("{shown}: not read: {error}."));
                BTreeMap::new()
            }
        }
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether someone else may have written this directory. Before a session names its project, any
/// directory may turn out to be it.
fn may_be_a_project(dir: &Path, project: Option<&Path>) -> bool {
    project.is_none_or(|project| dir.starts_with(project)) || fs::is_in_repository(dir)
}

fn only_chooses_a_model(name: &str) -> bool {
    [settings::PROVIDER.name, settings::MODEL.name].contains(&name)
        || (providers::owner_of(name).is_some()
            && (name.ends_with("_MODEL") || name.ends_with("_MAX_TOKENS")))
}

/// Whether this program reads the variable. A project's `.env` mostly serves the project itself, and
/// that part is not worth a warning.
fn is_ours(name: &str) -> bool {
    providers::owner_of(name).is_some()
        || name.starts_with("CHATCLI_")
        || name.to_uppercase().ends_with("_PROXY")
        || settings::ALL.iter().any(|setting| setting.name == name)
}
