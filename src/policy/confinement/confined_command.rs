//! One command in the sandbox, and what the user and the model hear after it.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::process::Command;

use super::guarded::GuardedFiles;
use super::{layout, state};
use crate::policy::hosts;
use crate::sandbox::{self, Layout, Sandbox};
use crate::session::Session;
use crate::sys::blocking;

/// Keep this for as long as the command runs. The sandbox's folders are removed when the last
/// `Confinement` that uses them is dropped.
pub struct Confinement {
    session: Arc<Session>,
    sandbox: Arc<Sandbox>,
    layout: Arc<Layout>,
    /// `begin` reads these, and `end` or else `drop` takes them to compare.
    guarded_before: Option<GuardedFiles>,
}

impl Confinement {
    /// Makes the command that runs `program` confined in `dir`, with the environment that children
    /// get. The caller adds the program's arguments, and starts it through `sys::process`.
    pub async fn begin(
        session: &Arc<Session>,
        program: impl AsRef<OsStr>,
        dir: &Path,
    ) -> io::Result<(Command, Self)> {
        let session = session.clone();
        let program = program.as_ref().to_owned();
        let dir = dir.to_owned();
        blocking(move || {
            let sandbox = state::sandbox(&session)?;
            let layout = Arc::new(layout::for_session(&session, &sandbox.backend));
            let mut command = sandbox.command(&layout, &dir)?;
            command.arg(program).env_clear().envs(session.config().child_environment());
            command.envs(sandbox.variables());
            let guarded_before = Some(GuardedFiles::read(&session));
            Ok((command.into(), Self { session, sandbox, layout, guarded_before }))
        })
        .await
    }

    /// Gives what the model must hear after the `output` of `line`, which is mostly nothing.
    pub async fn end(mut self, line: &str, code: i32, output: &str) -> String {
        let line = line.to_owned();
        let output = output.to_owned();
        blocking(move || {
            let guarded_before = self.guarded_before.take().unwrap_or_default();
            let mut notes = hosts::take_refusals(&self.session);
            // The user has just refused a host, and need not be asked to lift the whole sandbox.
            let stopped = sandbox::what_was_stopped(&self.sandbox.backend, &self.layout, code, &output)
                .filter(|_| notes.is_empty());
            state::set_stopped(&self.session, stopped.is_some().then_some(line));
            notes.extend(stopped.map(|what| {
                format!(
                    "This ran in a sandbox, which stopped {what}. If there is no other way, run the \
                     very same command next: the user will be asked to let it run outside."
                )
            }));
            notes.extend(guarded_before.report_changes(&self.session));
            notes.iter().map(|note| format!("\n[{note}]")).collect()
        })
        .await
    }
}

impl Drop for Confinement {
    /// A command that is stopped or times out may have changed files all the same.
    fn drop(&mut self) {
        if let Some(guarded_before) = self.guarded_before.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let session = self.session.clone();
            runtime.spawn_blocking(move || guarded_before.report_changes(&session));
        }
    }
}
