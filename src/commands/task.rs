//! `/plan`, `/review` and `/init`: the commands that set the model to work.

use super::registry::asks_for_help;
use super::{Args, Command, Failure, Form, Reply, listing, review, templates};
use crate::config::ApprovalLevel;
use crate::policy::approval;
use crate::session::Mode;
use crate::text;
use crate::turn::{Event, Overrides, Turn};

/// Makes the one form of such a command. A template or a skill of its name runs in its place.
macro_rules! task_command {
    ($name:literal, $about:literal, $syntax:literal, $effect:literal, $run:expr) => {
        Command {
            name: $name,
            about: $about,
            forms: &[Form {
                syntax: $syntax,
                about: $effect,
                gives_task: true,
                run: |turn, args| {
                    Box::pin(async move {
                        match users_own(turn, args, $name).await? {
                            Some(task) => Ok(task),
                            None if asks_for_help(&args.typed) => Err(Failure::Usage),
                            None => $run(turn, args).await,
                        }
                    })
                },
            }],
        }
    };
}

pub const COMMANDS: &[Command] = &[
    task_command!(
        "plan",
        "Explore and plan first, and change nothing until you approve",
        "[task...]",
        "Go to the `plan` approval level, and plan the task if there is one",
        plan
    ),
    task_command!(
        "review",
        "Review uncommitted changes, a branch or a commit, and change nothing",
        "[branch-or-commit...]",
        "Alone, review what is uncommitted. Name a branch such as `main` for your work since then, or a commit, or `A..B`. Further words say what to look for",
        review
    ),
    task_command!(
        "init",
        "Write an AGENTS.md for this project",
        "[wishes...]",
        "Study the project, then write its `AGENTS.md` or improve the one that is there",
        init
    ),
];

const INIT: &str = "\
Write AGENTS.md in the working directory: the instructions that a coding agent gets with every task \
in this project.

First study the project: its README, its build and CI files, its layout, and a few typical source \
files and tests. Then put down only what an agent needs and could not quickly see for itself:
- the exact commands that build, lint, format and test it, also for a single test;
- how the code is divided, and where new code and tests go;
- conventions and traps that are this project's own.

Keep it under 60 lines. State only what you found in the files, and give no general advice.

If AGENTS.md exists, read it first. Keep what it says, correct only what the files prove wrong, and \
add what is missing. CLAUDE.md, GEMINI.md, .cursorrules and .github/copilot-instructions.md are no \
longer read once there is an AGENTS.md, so carry over what they say.

Change no other file. End by saying in a few lines what you wrote.";

/// The task that the user's own template or skill of this name gives, if there is one.
async fn users_own(turn: &Turn, args: &Args, name: &str) -> Result<Option<Reply>, Failure> {
    let mode = turn.session.mode.get();
    let arguments = with_attachments(&args.typed, args);
    if let Some(expanded) = templates::expand(args.registry, turn, name, &arguments).await {
        let (text, overrides) = expanded.map_err(Failure::Refused)?;
        return Ok(Some(Reply::Task { mode, text, overrides }));
    }
    if !listing::is_skill(&turn.session, args.registry, name).await {
        return Ok(None);
    }
    // A skill is called up by a prompt that begins with its name.
    let text = format!("/{name} {arguments}").trim_end().to_owned();
    Ok(Some(Reply::Task { mode, text, overrides: Overrides::default() }))
}

fn with_attachments(words: &str, args: &Args) -> String {
    format!("{words}\n{}", args.attached.text).trim().to_owned()
}

/// These tasks need to look at the project, which chat mode cannot.
fn mode_with_tools(turn: &Turn) -> Mode {
    Some(turn.session.mode.get()).filter(|mode| mode.acts()).unwrap_or(Mode::Coder)
}

async fn plan(turn: &Turn, args: &Args) -> Result<Reply, Failure> {
    let mode = mode_with_tools(turn);
    turn.session.mode.set(mode);
    approval::start_planning(&turn.session);
    turn.audience.send(Event::SessionChanged);
    if args.typed.is_empty() {
        return Ok(Reply::Said(format!(
            "The approval level of this thread is now **plan**. {} Describe the task next.",
            ApprovalLevel::Plan.description()
        )));
    }
    let text = with_attachments(&args.typed, args);
    Ok(Reply::Task { mode, text, overrides: Overrides::default() })
}

async fn review(turn: &Turn, args: &Args) -> Result<Reply, Failure> {
    Ok(match review::prepare(turn, &args.typed).await? {
        review::Prepared::NothingToReview(answer) => Reply::Said(answer),
        review::Prepared::Prompt(prompt) => Reply::Task {
            mode: mode_with_tools(turn),
            text: with_attachments(&prompt, args),
            overrides: Overrides { only_reads: true, ..Overrides::default() },
        },
    })
}

async fn init(turn: &Turn, args: &Args) -> Result<Reply, Failure> {
    let wishes = match args.typed.as_str() {
        "" => String::new(),
        typed => format!("The user adds: {typed}"),
    };
    let text = with_attachments(&text::paragraphs([INIT.to_owned(), wishes]), args);
    Ok(Reply::Task { mode: mode_with_tools(turn), text, overrides: Overrides::default() })
}
