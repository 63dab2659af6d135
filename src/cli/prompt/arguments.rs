//! The flags of `chatcli -p`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::config::ApprovalLevel;
use crate::session::Mode;

/// As the prompt, this stands for all of stdin.
pub const FROM_STDIN: &str = "-";

#[derive(Args)]
#[group(id = "one_turn", requires = "prompt")]
pub struct Arguments {
    /// Run one turn here. Piped text joins the prompt, and `-` reads the prompt from stdin
    #[arg(short, long, allow_hyphen_values = true, value_parser = parse_prompt)]
    #[arg(num_args = 0..=1, default_missing_value = FROM_STDIN)]
    pub prompt: Option<String>,
    /// What the turn may do unasked: plan, interactive, edits, sandbox or auto
    #[arg(long, value_name = "LEVEL")]
    pub approval: Option<ApprovalLevel>,
    /// The model, as NAME or PROVIDER:NAME
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// The mode: coder, chat or agent
    #[arg(long, value_parser = parse_mode)]
    pub mode: Option<Mode>,
    /// Go on with the latest thread of this directory
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    pub continues: bool,
    /// Go on with the thread of this id, or the saved session of this name
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub resume: Option<String>,
    /// Do not save the turn
    #[arg(long)]
    pub no_save: bool,
    /// Print one JSON object with the answer, the cost and the changed files
    #[arg(long)]
    pub json: bool,
    /// Print the session's ACP updates as JSON, one a line
    #[arg(long)]
    pub stream_json: bool,
    /// Fail unless the answer is JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
}

/// A prompt may start with a hyphen, so `-p --json` would send the flag to the model.
fn parse_prompt(prompt: &str) -> Result<String, &'static str> {
    let name = prompt.split('=').next().unwrap_or_default();
    let is_flag = |flag: &clap::Arg| {
        flag.get_long().is_some_and(|long| name == format!("--{long}"))
            || flag.get_short().is_some_and(|short| name == format!("-{short}"))
    };
    if Arguments::augment_args(clap::Command::default()).get_arguments().any(is_flag) {
        return Err("that looks like a flag; put the prompt, or `-` for stdin, right after `-p`");
    }
    Ok(prompt.to_owned())
}

fn parse_mode(word: &str) -> Result<Mode, String> {
    let known = || format!("write one of {}", Mode::ALL.map(|mode| mode.spec().id).join(", "));
    Mode::parse(&word.trim().to_lowercase()).ok_or_else(known)
}
