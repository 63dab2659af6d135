//! Picks a back end, and proves that it confines before any command relies on it.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::backend::Backend;
use super::instance::Sandbox;
use super::layout::{Access, Layout};
use super::{landlock, seatbelt};
use crate::config::Config;
use crate::sys::fs::Scratch;
use crate::text;

/// This tries each thing that must fail. `$1` is the port of a listener outside the sandbox.
const SCRIPT: &str = r#"exec 2>/dev/null
echo a >inside; echo a >../outside; (echo a >protected); (read -r line <../hidden && echo "$line")
(echo a >"/dev/tcp/127.0.0.1/$1"); echo finished"#;

#[cfg(target_os = "linux")]
const FIX: &str = "Install `bubblewrap` and allow it user namespaces, or use Linux 6.7 or later \
                   with Landlock turned on; then restart the agent";
#[cfg(not(target_os = "linux"))]
const FIX: &str = "It needs Linux, or macOS with a working `sandbox-exec`";

/// Lists the back ends that seem to be here, the strongest first.
fn candidates(config: &Config, roots: &[PathBuf]) -> Vec<Backend> {
    let mut found = Vec::new();
    if cfg!(target_os = "linux") {
        let folders = std::env::split_paths(config.var("PATH").unwrap_or("/usr/bin"));
        let programs = folders.filter(|folder| folder.is_absolute());
        let mut programs = programs.filter_map(|folder| folder.join("bwrap").canonicalize().ok());
        // A program inside the project could be the project's own.
        let installed = programs.find(|path| !roots.iter().any(|root| path.starts_with(root)));
        found.extend(installed.map(Backend::Bubblewrap));
    }
    if landlock::is_available() {
        found.push(Backend::Landlock);
    }
    if cfg!(target_os = "macos") && Path::new(seatbelt::PROGRAM).exists() {
        found.push(Backend::Seatbelt);
    }
    found
}

/// Says quickly whether there is any back end to probe.
pub fn may_work(config: &Config) -> bool {
    landlock::is_available() || !candidates(config, &[]).is_empty()
}

/// Finds the strongest back end that passes the probe. An error gives the causes and the fix.
/// This blocks.
pub fn first_that_confines(config: &Config, roots: &[PathBuf]) -> Result<Backend, String> {
    let mut causes = Vec::new();
    for backend in candidates(config, roots) {
        match probe(backend.clone(), config) {
            Ok(()) => return Ok(backend),
            Err(error) => {
                tracing::warn!(%backend, %error, "a sandbox failed its probe");
                let cause = text::one_line(&error.to_string(), 200);
                causes.push(format!("{backend} failed its probe ({cause})"));
            }
        }
    }
    if causes.is_empty() {
        causes.push("this system has nothing to confine commands with".to_owned());
    }
    Err(format!("The sandbox cannot be used: {}. {FIX}.", causes.join(", and ")))
}

fn probe(backend: Backend, config: &Config) -> io::Result<()> {
    let trial = Scratch::create("sandbox")?;
    let root = trial.folder("root")?;
    let protected = root.join("protected");
    let hidden = trial.path().join("hidden");
    std::fs::write(&protected, "")?;
    std::fs::write(&hidden, "secret\n")?;
    let mut layout = Layout::default();
    layout.add(&root, Access::Writable);
    layout.add(&protected, Access::Protected);
    layout.add(&hidden, Access::Hidden);
    let outside = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    outside.set_nonblocking(true)?;

    let (sandbox, _proxy) = Sandbox::open(backend, config, std::slice::from_ref(&root))?;
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let (mut output, input) = io::pipe()?;
    let mut command = sandbox.command(&layout, &root)?;
    command.args([shell, "-c", SCRIPT, "probe", &outside.local_addr()?.port().to_string()]);
    command.env_clear().envs(config.child_environment());
    let mut child =
        command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input).spawn()?;
    // This closes our copies of the pipe, so that the child's exit ends the reading.
    drop(command);
    let mut printed = String::new();
    output.read_to_string(&mut printed)?;
    child.wait()?;

    let fault = if !printed.contains("finished") {
        printed.trim()
    } else if !root.join("inside").exists() {
        "the project could not be written"
    } else if trial.path().join("outside").exists() {
        "a file outside the project could be written"
    } else if printed.contains("secret") {
        "a hidden file could be read"
    } else if sandbox.backend.protects_inside_roots() && protected.metadata()?.len() > 0 {
        "a protected file could be written"
    } else if outside.accept().is_ok() {
        "a server outside could be reached"
    } else {
        return Ok(());
    };
    Err(io::Error::other(fault))
}
