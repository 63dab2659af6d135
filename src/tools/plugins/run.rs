//! One call of a plugin.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::{arguments, signature};
use crate::config::child;
use crate::config::settings;
use crate::policy::Action;
use crate::session::CallKind;
use crate::sys::process::Running;
use crate::text;
use crate::tools::Tool;
use crate::tools::printed::{Printed, Recorder};
use crate::turn::{Content, Output, Permit, PreparedCall, Turn, Work};

const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// `own_name` is what the plugin and the rules call it.
pub fn tool(name: &str, description: &str, schema: Value, own_name: &str, path: &Path) -> Tool {
    let own_name = own_name.to_owned();
    let path = path.to_owned();
    Tool::external(name, description, &schema, move |arguments, session| {
        let argv = arguments::argv(&arguments);
        let quoted = shlex::try_join(argv.iter().map(String::as_str))
            .map_err(|_| "An argument holds a NUL character.")?;
        let line = format!("{own_name} {quoted}");
        let subject =
            format!("{own_name} {}", arguments::subcommand(&arguments).unwrap_or_default());
        let mut action = Action::new(subject.trim_end());
        action.aliases.push(format!("{own_name} {}", argv.join(" ")));
        let title = text::one_line(&line, 200);
        let work = PluginRun { path: path.clone(), argv, line, printed: Mutex::default() };
        let limit = session.config().get(&settings::PLUGIN_TIMEOUT);
        let timeout = Some(limit).filter(|limit| !limit.is_zero());
        Ok(PreparedCall { timeout, ..PreparedCall::new(title, CallKind::Execute, action, work) })
    })
}

struct PluginRun {
    path: PathBuf,
    argv: Vec<String>,
    line: String,
    printed: Mutex<Printed>,
}

#[async_trait]
impl Work for PluginRun {
    async fn preview(&self, _: &Turn) -> Result<Vec<Content>, String> {
        Ok(vec![Content::Text(text::fenced("sh", &self.line))])
    }

    async fn run(&self, permit: Permit) -> Result<Output, String> {
        let session = &permit.turn.session;
        // The file may have changed since it was loaded.
        let verified = signature::verify(&session.process.config, &self.path).await;
        verified.map_err(|cause| format!("The plugin was not run: {cause}."))?;
        let mut command = child::command(&session.config(), &self.path).await;
        command.args(&self.argv).current_dir(&session.workspace().cwd);
        let broken = |error| format!("The plugin cannot be run: {error}.");
        let mut running = Running::start(command).await.map_err(broken)?;
        let mut recorder = Recorder::new(&self.printed, session);
        while let Some(bytes) = running.next().await {
            recorder.push(bytes).await;
            if self.printed.lock().total_bytes() > MAX_OUTPUT_BYTES {
                return Err(format!(
                    "{}\nThe plugin was stopped: it printed over 64 MiB.",
                    self.partial()
                ));
            }
        }
        recorder.finish().await;
        Ok(match (running.exit_code().await.map_err(broken)?, self.partial()) {
            (0, printed) if printed.trim().is_empty() => "(no output)".to_owned().into(),
            (0, printed) => printed.into(),
            (code, printed) => Output::failure(format!("{printed}\nExit code {code}.")),
        })
    }

    fn partial(&self) -> String {
        self.printed.lock().text()
    }
}
