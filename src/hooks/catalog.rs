//! Which hooks a session has, which of them are in force, and how each last ended.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::hook::{Handler, Hook};
use super::reader;
use crate::config::settings;
use crate::policy::SetupFile;
use crate::session::Session;
use crate::sys::{self, Part, Slot};
use crate::text;
use crate::trust::{self, Finding, Standing};

pub const KIND: &str = "Hooks";

/// A hook, with the file that it is from.
pub struct FiledHook {
    pub hook: Hook,
    pub file: PathBuf,
    /// The folder that the file belongs to, unless it is the user's own.
    pub project: Option<PathBuf>,
}

#[derive(Default)]
struct SessionHooks {
    /// `reload` sets this at the start of each turn. It is `None` before the first.
    in_force: Slot<Option<Arc<[Arc<FiledHook>]>>>,
    /// How each hook's last run ended, by its `identity`, which outlasts a reload.
    results: Mutex<HashMap<String, String>>,
}

impl Part for SessionHooks {
    type Scope = Session;
}

impl FiledHook {
    fn identity(&self) -> String {
        let Hook { event, matcher, handler, .. } = &self.hook;
        format!("{:?}", (&self.file, event, matcher, handler))
    }

    pub fn last_result(&self, session: &Session) -> Option<String> {
        session.parts.get::<SessionHooks>().results.lock().get(&self.identity()).cloned()
    }

    pub fn set_result(&self, session: &Session, result: String) {
        session.parts.get::<SessionHooks>().results.lock().insert(self.identity(), result);
    }

    fn described(&self, session: &Session) -> String {
        let mut what = self.hook.label();
        if self.hook.name.is_some() {
            let verb =
                if matches!(self.hook.handler, Handler::Http { .. }) { "calls" } else { "runs" };
            let handler = text::one_line(&self.hook.handler.shown(), 80);
            what += &format!(", which {verb} {}", text::code(&handler));
        }
        what.extend(self.last_result(session).map(|result| format!(" (last time it {result})")));
        session.redact(&what)
    }
}

/// The hooks that may run.
pub async fn in_force(session: &Arc<Session>) -> Arc<[Arc<FiledHook>]> {
    let state = session.parts.get::<SessionHooks>();
    if state.in_force.get().is_none() {
        let session = session.clone();
        sys::blocking(move || reload(&session, &SetupFile::of_claude_code(&session))).await;
    }
    state.in_force.get().unwrap_or_default()
}

/// Puts the hooks in force as the files are now, and says what was found. This blocks.
pub fn reload(session: &Session, claude_files: &[SetupFile]) -> Vec<Finding> {
    let (hooks, findings) = read(session, claude_files);
    session.parts.get::<SessionHooks>().in_force.set(Some(hooks.into()));
    findings
}

/// Says what the files hold now. This blocks.
pub fn findings(session: &Session, claude_files: &[SetupFile]) -> Vec<Finding> {
    read(session, claude_files).1
}

fn read(session: &Session, claude_files: &[SetupFile]) -> (Vec<Arc<FiledHook>>, Vec<Finding>) {
    let config = session.config();
    let mut own_files = Vec::from_iter(SetupFile::of_user(config.dir().join("hooks.json")));
    own_files.extend(SetupFile::of_project(session, &[trust::HOOKS_FILE]));
    let unreadable = |file: &SetupFile| Some(file.fault(KIND, file.json.as_ref().err()?.clone()));
    let mut findings: Vec<_> = own_files.iter().filter_map(unreadable).collect();

    let all_off =
        (!config.get(&settings::HOOKS)).then(|| format!("{} is off", settings::HOOKS.name));
    let claudes_off =
        claude_files.iter().any(disables_hooks).then(|| "`disableAllHooks` is set".into());
    let own = own_files.iter().map(|file| (file, all_off.clone()));
    let claudes = claude_files.iter().map(|file| (file, all_off.clone().or(claudes_off.clone())));

    let mut in_force = Vec::new();
    for (file, reason_off) in own.chain(claudes) {
        let hooks = file.json.as_ref().map(reader::hooks_of).unwrap_or_default();
        if hooks.is_empty() {
            continue;
        }
        let standing =
            reason_off.map_or_else(|| file.standing(session, "/hooks claude on"), Standing::Unused);
        for hook in hooks {
            match hook {
                Ok(hook) => {
                    let filed =
                        FiledHook { hook, file: file.path.clone(), project: file.project.clone() };
                    findings.push(file.finding(KIND, filed.described(session), standing.clone()));
                    in_force.extend((standing == Standing::InForce).then(|| Arc::new(filed)));
                }
                Err(_) if matches!(standing, Standing::Unused(_)) => {}
                Err(fault) => findings.push(file.fault(KIND, fault)),
            }
        }
    }
    (in_force, findings)
}

/// A project that is not trusted cannot switch off the user's guards.
fn disables_hooks(file: &SetupFile) -> bool {
    let value = file.json.as_ref().ok().and_then(|json| json.member("disableAllHooks").ok()?);
    file.is_trusted && value.is_some_and(|value| value.get() == "true")
}
