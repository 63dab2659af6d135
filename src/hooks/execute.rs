//! Runs one hook's program, or posts to its address.

use std::process::Stdio;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::{Captures, Regex};
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::catalog::FiledHook;
use super::hook::{Format, Handler};
use super::outcome::{BLOCKING_CODE, Exit};
use crate::config::{ApprovalLevel, child};
use crate::net::http;
use crate::policy::{Confinement, approval};
use crate::session::Session;
use crate::sys;
use crate::sys::process::{Capture, Group};
use crate::text;

/// Output past this cannot be read as JSON. There is room for a new input that holds a whole file.
const MAX_OUTPUT: usize = 1 << 20;
/// What a hook has left in the background may hold its pipes open, so reading ends this long after it.
const LINGER: Duration = Duration::from_millis(200);
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)\}|(\w+))").expect("the pattern is a constant"));

/// `tool` is the name of the tool that the occasion is about. An error completes "The hook …".
/// Dropping the future ends the hook.
pub async fn run(
    session: &Arc<Session>,
    filed: &FiledHook,
    tool: &str,
    input: String,
) -> Result<Exit, String> {
    let running = async {
        match &filed.hook.handler {
            Handler::ShellLine(line) => {
                start(session, filed, "/bin/sh", &["-c".into(), line.clone()], tool, input).await
            }
            Handler::Program { program, arguments } => {
                let project = project_dir(session, filed);
                let fill =
                    |word: &String| word.replace(&format!("${{{PROJECT_VARIABLE}}}"), &project);
                let arguments: Vec<_> = arguments.iter().map(fill).collect();
                start(session, filed, &fill(program), &arguments, tool, input).await
            }
            Handler::Http { url, headers, allowed_variables } => {
                let config = session.config();
                let mut request = http::client_for(&config, url).await?.post(url.clone());
                for (name, value) in headers {
                    let value = VARIABLE.replace_all(value, |found: &Captures| {
                        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
                        let is_allowed = allowed_variables.iter().any(|allowed| allowed == name);
                        config.var(name).filter(|_| is_allowed).unwrap_or_default()
                    });
                    request = request.header(name, &*value);
                }
                post(
                    request.header(CONTENT_TYPE, "application/json").body(input),
                    filed.hook.format,
                )
                .await
            }
        }
    };
    let limit = filed.hook.timeout;
    let late = || Err(format!("was stopped after {}", text::spoken(limit)));
    timeout(limit, running).await.unwrap_or_else(|_| late())
}

fn project_dir(session: &Session, filed: &FiledHook) -> String {
    filed.project.as_ref().unwrap_or(&session.workspace().project).display().to_string()
}

async fn start(
    session: &Arc<Session>,
    filed: &FiledHook,
    program: &str,
    arguments: &[String],
    tool: &str,
    input: String,
) -> Result<Exit, String> {
    let cannot_start = |error: std::io::Error| format!("could not be started: {error}");
    let cwd = &session.workspace().cwd;
    // A project's hook mostly runs the project's own scripts, which a confined command can change.
    let is_confined = filed.project.is_some() && approval::level(session) == ApprovalLevel::Sandbox;
    let (mut command, _confinement) = if is_confined {
        let search_path = child::search_path(&session.config()).await;
        let (mut command, confinement) =
            Confinement::begin(session, program, cwd).await.map_err(cannot_start)?;
        command.env("PATH", search_path);
        (command, Some(confinement))
    } else {
        (child::command(&session.config(), program).await, None)
    };
    command.args(arguments).current_dir(cwd).envs([
        (PROJECT_VARIABLE, project_dir(session, filed)),
        ("CHATCLI_HOOK_EVENT", filed.hook.event.name()),
        ("CHATCLI_HOOK_TOOL", tool.to_owned()),
        ("CHATCLI_HOOK_SESSION", session.id.clone()),
    ]);
    let (exit, group) = converse(command, input).await.map_err(cannot_start)?;
    if group.has_members() {
        // A hook may leave a sound playing, which then has the hook's time too.
        sys::spawn(timeout(filed.hook.timeout, async move {
            while group.has_members() {
                sleep(LINGER).await;
            }
        }));
    }
    Ok(exit)
}

/// Writes the input while it reads both outputs, so that no full pipe can stall either side.
async fn converse(mut command: Command, input: String) -> std::io::Result<(Exit, Group)> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = Group::spawn(command).await?;
    let child = &mut group.child;
    let (Some(mut stdin), Some(out), Some(err)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(std::io::ErrorKind::BrokenPipe.into());
    };
    let mut stdout = Capture::new(MAX_OUTPUT);
    let mut stderr = Capture::new(MAX_OUTPUT);
    // Many hooks never read their input, so a failure to write it is none of the hook's.
    let writing = async move { drop(stdin.write_all(format!("{input}\n").as_bytes()).await) };
    let talking = async { tokio::join!(writing, drain(out, &mut stdout), drain(err, &mut stderr)) };
    let lingering = async {
        let _ = child.wait().await;
        sleep(LINGER).await;
    };
    tokio::select! {
        _ = talking => {}
        () = lingering => {}
    }
    let code = child.wait().await?.code().unwrap_or(-1);
    let is_cut = stdout.total() > MAX_OUTPUT;
    Ok((
        Exit { code, stdout: stdout.ends(MAX_OUTPUT), stderr: stderr.ends(MAX_OUTPUT), is_cut },
        group,
    ))
}

async fn drain(mut pipe: impl AsyncRead + Unpin, capture: &mut Capture) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        capture.push(&buffer[..length]);
    }
}

async fn post(request: reqwest::RequestBuilder, format: Format) -> Result<Exit, String> {
    let response = request.send().await;
    let response = response
        .map_err(|error| format!("could not be reached: {}", http::cause(&error.without_url())))?;
    let status = response.status();
    let body = http::body(response, MAX_OUTPUT + 1).await;
    let is_cut = body.len() > MAX_OUTPUT;
    let body = String::from_utf8_lossy(&body).into_owned();
    if status.is_success() {
        Ok(Exit { code: 0, stdout: body, stderr: String::new(), is_cut })
    } else if status == StatusCode::FORBIDDEN && format == Format::Original {
        Ok(Exit { code: BLOCKING_CODE, stdout: String::new(), stderr: body, is_cut })
    } else {
        Err(format!("answered with HTTP {}", status.as_u16()))
    }
}
