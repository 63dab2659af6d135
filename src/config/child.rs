//! The environment that child processes start in: ours and the login shell's, less the credentials.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use tokio::process::Command;

use super::login_shell::{self, Question};
use super::snapshot::{Config, Source};
use super::{secrets, settings};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A command with the environment that children get, once the login shell has had its say.
/// Start it through `sys::process`.
pub async fn command(config: &Config, program: impl AsRef<OsStr>) -> Command {
    wait_for_login_shell(config).await;
    let mut command = Command::new(program);
    command.env_clear().envs(config.child_environment());
    command
}

/// The `PATH` that children get, once the login shell has had its say.
pub async fn search_path(config: &Config) -> OsString {
    wait_for_login_shell(config).await;
    config.child_var("PATH").unwrap_or(DEFAULT_PATH).into()
}

/// Sets the user's profile running, so that a child which is likely to follow need not wait for it.
pub fn ask_login_shell(config: &Config) {
    if config.get(&settings::LOGIN_SHELL) {
        login_shell::ask(|| Question {
            environment: (config.child_environment())
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            home: config.home.clone(),
            redactor: config.redactor.for_all_sessions(),
        });
    }
}

async fn wait_for_login_shell(config: &Config) {
    ask_login_shell(config);
    login_shell::wait().await;
}

/// Says why the child that was just made lacks the login shell's variables, if it does.
pub fn login_shell_problem() -> Option<String> {
    login_shell::problem()
}

impl Config {
    /// The whole environment of a child process. It has the login shell's part only if that shell
    /// has answered, which [`command`] waits for.
    pub fn child_environment(&self) -> impl Iterator<Item = (&str, &str)> {
        self.surroundings().into_iter().filter(|(name, _)| !self.withholds(name))
    }

    /// A variable as children get it, unless it is empty.
    pub fn child_var(&self, wanted: &str) -> Option<&str> {
        let found = self.child_environment().find(|(name, _)| *name == wanted);
        found.map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    /// The names of the credentials that are set, and that children do not get.
    pub fn withheld_names(&self) -> Vec<&str> {
        let set = self.surroundings().into_iter().filter(|(_, value)| !value.is_empty());
        set.map(|(name, _)| name).filter(|name| self.withholds(name)).collect()
    }

    /// What another program, such as the editor, must set so that its child is like ours. Secrets
    /// are left out, since that program may log them, and what is withheld is made empty.
    pub fn changes_for_editor(&self) -> Vec<(String, String)> {
        let added = login_shell::additions()
            .filter(|(name, value)| *name != "PATH" && !secrets::may_hold_secret(name, value));
        let emptied = self.withheld_names().into_iter().map(|name| (name, ""));
        added.chain(emptied).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// The process's environment with the login shell's additions. No `.env` file has a part in it.
    fn surroundings(&self) -> BTreeMap<&str, &str> {
        let inherited = (self.variables.iter())
            .filter(|(_, variable)| variable.source == Source::Environment)
            .map(|(name, variable)| (name.as_str(), variable.value.as_str()));
        let mut all: BTreeMap<_, _> = inherited.collect();
        all.extend(login_shell::additions());
        if all.get("PATH").is_none_or(|path| path.is_empty()) {
            all.insert("PATH", DEFAULT_PATH);
        }
        all
    }

    fn withholds(&self, name: &str) -> bool {
        secrets::is_credential(name)
            && !self.get(&settings::PASS_ENV).split([',', ' ']).any(|passed| passed == name)
    }
}
