//! Turns a shell line into a program to start, the same here and in the editor's terminal.

use std::path::Path;
use std::sync::Arc;

use tokio::process::Command;

use crate::config::child;
use crate::policy::Confinement;
use crate::session::Session;
use crate::turn::{Content, Launch};
use crate::{sys, text};

/// Linux takes no longer argument.
const MAX_LINE: usize = 128_000;

/// Nobody is there to turn a page, close an editor or type a password.
const UNATTENDED: [(&str, &str); 8] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

pub fn check(line: &str) -> Result<(), String> {
    match line.len() {
        _ if line.trim().is_empty() => Err("Invalid arguments: the command is empty.".into()),
        MAX_LINE.. => Err(format!("The command is over {MAX_LINE} bytes; put it in a script.")),
        _ if line.contains('\0') => Err("The command holds a NUL character.".into()),
        _ => Ok(()),
    }
}

pub fn failed(error: std::io::Error) -> String {
    format!("Cannot run the command: {error}.")
}

/// Shows where a line runs, if that is not the usual place. The gate shows the line itself.
pub async fn preview(session: &Session, dir: &Path) -> Result<Vec<Content>, String> {
    // A slow profile runs while the user reads the dialog.
    child::ask_login_shell(&session.config());
    let name = existing(session, dir).await?;
    let place = (name != ".").then(|| Content::Text(format!("In {}", text::one_line(&name, 500))));
    Ok(Vec::from_iter(place))
}

/// Gives the directory's short name, if it exists.
async fn existing(session: &Session, dir: &Path) -> Result<String, String> {
    let name = session.workspace().short(dir);
    let dir = dir.to_owned();
    if sys::blocking(move || dir.is_dir()).await {
        Ok(name)
    } else {
        Err(format!("The directory {name} does not exist."))
    }
}

pub async fn plan(session: &Session, line: &str, dir: &Path) -> Result<Launch, String> {
    existing(session, dir).await?;
    let path = child::search_path(&session.config()).await;
    if let Some(problem) = child::login_shell_problem() {
        session.notify_to_act(problem);
    }
    let mut variables =
        UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec();
    variables.push(("PATH".to_owned(), path.to_string_lossy().into_owned()));
    // This is not the user's own shell: models write bash, and permissions are judged by its grammar.
    let has_bash = sys::blocking(|| Path::new("/bin/bash").exists()).await;
    let shell = if has_bash { "/bin/bash" } else { "/bin/sh" };
    let arguments = vec!["-c".to_owned(), line.to_owned()];
    Ok(Launch { program: shell.to_owned(), arguments, variables, dir: dir.to_owned() })
}

/// Makes the command to start here, and its stay in the sandbox if it has one.
pub async fn local(
    session: &Arc<Session>,
    launch: &Launch,
    sandboxed: bool,
) -> Result<(Command, Option<Confinement>), String> {
    let (mut command, confinement) = if sandboxed {
        let begun = Confinement::begin(session, &launch.program, &launch.dir).await;
        let (command, confinement) =
            begun.map_err(|error| format!("The sandbox cannot be set up: {error}"))?;
        (command, Some(confinement))
    } else {
        (child::command(&session.config(), &launch.program).await, None)
    };
    command.args(&launch.arguments).envs(launch.variables.clone()).current_dir(&launch.dir);
    Ok((command, confinement))
}

/// Returns the output, with what the sandbox has to say of it.
pub async fn conclude(
    confinement: Option<Confinement>,
    line: &str,
    code: i32,
    output: String,
) -> String {
    match confinement {
        Some(confinement) => format!("{output}{}", confinement.end(line, code, &output).await),
        None => output,
    }
}

/// The editor's terminal may lack the login shell's variables. It may also have the keys that we
/// keep from children, and ACP cannot unset one.
pub fn adapt_to_editor(session: &Session, launch: &mut Launch) {
    let mut changes = session.config().changes_for_editor();
    changes.retain(|(name, _)| launch.variables.iter().all(|(set, _)| set != name));
    launch.variables.extend(changes);
    launch.dir = session.workspace().for_editor(&launch.dir);
}
