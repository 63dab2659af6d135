//! `chatcli policy` explains commands and trusts projects.

use std::ffi::OsString;
use std::io::Write;

use std::sync::Arc;

use super::support::{CommandResult, session_here};
use crate::config::ApprovalLevel;
use crate::policy::{Circumstances, approval};
use crate::sandbox::{landlock, namespaces};
use crate::session::Process;
use crate::{checkpoint, policy, trust};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Explain how a shell command would be judged in this directory. It is never run
    Check {
        /// Print `class`, `verdict` and `reason` as JSON
        #[arg(long)]
        json: bool,
        /// Judge at this level: plan, interactive, edits, sandbox or auto
        #[arg(long, value_name = "LEVEL")]
        approval: Option<ApprovalLevel>,
        /// The command, as one quoted line or as its words; `-` reads it from stdin
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Trust this directory's .env, rules, hooks and MCP servers until their files change
    Trust,
    /// Withdraw that trust
    Untrust,
    /// How the agent hands itself the namespaces that bubblewrap has made
    #[command(hide = true)]
    ShareNamespaces,
    /// How the agent starts a command under Landlock
    #[command(hide = true)]
    Confine {
        #[command(flatten)]
        terms: landlock::Terms,
        program: OsString,
        arguments: Vec<OsString>,
    },
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let answer = match arguments.command {
        Command::ShareNamespaces => return Ok(namespaces::hand_over()?),
        Command::Check { json, approval, command } => {
            check(json, approval, &command, process).await?
        }
        Command::Trust => set_trust(process, true)?,
        Command::Untrust => set_trust(process, false)?,
        Command::Confine { terms, program, arguments } => {
            let mut command = std::process::Command::new(program);
            command.args(arguments);
            return Err(landlock::exec(&terms, command).into());
        }
    };
    Ok(writeln!(std::io::stdout(), "{answer}")?)
}

fn set_trust(process: &Process, trusted: bool) -> std::io::Result<String> {
    let project = std::env::current_dir()?;
    trust::set(&process.config.dir(), &project, trusted)?;
    let project = project.display();
    if trusted {
        Ok(format!(
            "Trusted {project} until a file of its .env, rules, hooks or MCP servers changes."
        ))
    } else {
        Ok(format!("{project} is not trusted."))
    }
}

async fn check(
    json: bool,
    level: Option<ApprovalLevel>,
    words: &[String],
    process: &Arc<Process>,
) -> std::io::Result<String> {
    let line = match words {
        [line] if line == "-" => std::io::read_to_string(std::io::stdin())?,
        [line] => line.clone(),
        _ => words.iter().map(|word| requote(word)).collect::<Vec<_>>().join(" "),
    };
    let session = session_here(process)?;
    if let Some(level) = level {
        approval::set_level(&session, level).await.map_err(std::io::Error::other)?;
    }
    let circumstances =
        Circumstances { beyond_undo: checkpoint::beyond_undo, ..Circumstances::default() };
    let explanation = policy::explain(&session, &line, circumstances).await;
    for notice in session.take_notices() {
        eprintln!("chatcli: {notice}");
    }
    if json {
        return Ok(serde_json::to_string(&explanation)?);
    }
    let policy::Explanation { class, verdict, reason } = explanation;
    Ok(format!("class:   {class}\nverdict: {verdict}\nreason:  {reason}"))
}

/// The user's shell has taken the quotes off, so a word with a blank in it must have had some.
fn requote(word: &str) -> String {
    if word.contains(char::is_whitespace) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        word.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_with_a_blank_gets_its_quotes_back() {
        assert_eq!(requote("a|b"), "a|b");
        assert_eq!(shlex::split(&requote("it's here")).unwrap(), ["it's here"]);
    }
}
