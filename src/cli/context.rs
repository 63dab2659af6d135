//! `chatcli context` lists and deletes saved contexts.

use std::io::Write;
use std::sync::Arc;

use super::support::{CommandResult, session_here};
use crate::knowledge::contexts;
use crate::session::Process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the saved contexts
    #[command(alias = "ls")]
    List,
    /// Delete a saved context
    #[command(alias = "delete")]
    Rm { name: String },
}

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult {
    let session = session_here(process)?;
    let mut out = std::io::stdout();
    if let Some(Action::Rm { name }) = arguments.action {
        let saved = contexts::find(&session, &name)?;
        contexts::delete(&saved)?;
        return Ok(writeln!(out, "Deleted context {}.", saved.name)?);
    }
    let all = contexts::list(&session);
    for saved in &all {
        let files = saved.file_count;
        writeln!(out, "{}\t{}\t{files} file(s)\t{}", saved.name, saved.mode, saved.description)?;
    }
    if all.is_empty() {
        writeln!(out, "There are no saved contexts.")?;
    }
    for notice in session.take_notices() {
        eprintln!("chatcli: {notice}");
    }
    Ok(())
}
