//! `/undo`, `/redo`, `/rewind` and `/diff`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Answer, Args, Command, Failure, form};
use crate::checkpoint::{self, FileCounts, Gap, OnObstacle, Outcome, Report};
use crate::session::{CallKind, History, Replayed, Session, Workspace};
use crate::sys::{Part, Slot};
use crate::text::{self, counted};
use crate::tools::files::ToolDocuments;
use crate::turn::{Event, Turn};

pub const COMMANDS: &[Command] = &[
    Command {
        name: "undo",
        about: "Take back the last turn: its file changes and its messages",
        forms: &[
            form!("", "Take back the last turn, unless you have changed its files since", undo),
            form!("keep", "Take back the last turn, but keep the files that you changed", undo),
        ],
    },
    Command {
        name: "redo",
        about: "Bring back what was undone",
        forms: &[
            form!("", "Bring back the turn, unless you have changed its files since", redo),
            form!("keep", "Bring back the turn, but keep the files that you changed", redo),
        ],
    },
    Command {
        name: "rewind",
        about: "Take back the last turns",
        forms: &[
            form!("", "List the turns", list),
            form!("<n>", "Take back the last n turns", undo),
            form!(
                "<n> keep",
                "Take back the last n turns, but keep the files that you changed",
                undo
            ),
        ],
    },
    Command {
        name: "diff",
        about: "Show what this thread changed in your files",
        forms: &[form!("[n]", "Show all of its changes, or those of the last n turns", diff)],
    },
];

const NOT_COVERED: &str = "Checkpoints do not cover what commands do to ignored files, to secrets, \
    outside the project or to git itself, nor background jobs and the shell lines of templates.";
const GIT_STAYS: &str = "What git commands did to commits, branches, stashes or the index stays. \
    `git status` and `git reflog` show it.";
const CHANGING_GIT_WORDS: &str = "add am checkout cherry-pick commit merge mv pull push rebase \
    reset revert rm stash switch tag";
/// A longer list of paths, or of turns, is cut short.
const MAX_LISTED: usize = 20;

/// Whether this thread's user has been told what checkpoints do not cover.
#[derive(Default)]
struct CaveatTold(Slot<bool>);

impl Part for CaveatTold {
    type Scope = Session;
}

/// What a checkpoint is known to lack is named each time. The general caveat is given once.
fn caveat(turn: &Turn) -> &'static str {
    let was_told = turn.session.parts.get::<CaveatTold>().0.replace(true);
    if was_told { "" } else { NOT_COVERED }
}

fn turn_count(args: &Args, default: usize) -> Result<usize, Failure> {
    match &args["n"] {
        "" => Ok(default),
        digits => digits.parse().ok().filter(|count| *count > 0).ok_or(Failure::Usage),
    }
}

fn on_obstacle(args: &Args) -> OnObstacle {
    if args.word == "keep" { OnObstacle::LeaveThoseFiles } else { OnObstacle::DoNothing }
}

async fn undo(turn: &Turn, args: &Args) -> Answer {
    let count = turn_count(args, 1)?;
    let available = turn.conversation.history().turn_count();
    if (1..count).contains(&available) {
        let turns =
            if available == 1 { "is only 1 turn" } else { &format!("are only {available} turns") };
        return Err(format!("there {turns}. `/rewind` lists what can be taken back.").into());
    }
    let git_note =
        if has_changed_git(&turn.conversation.history(), count) { GIT_STAYS } else { "" };
    let outcome = checkpoint::undo(turn, &ToolDocuments, count, on_obstacle(args)).await?;
    let typed = if args["n"].is_empty() { "undo".to_owned() } else { format!("rewind {count}") };
    let closing = match &outcome {
        Outcome::Done(report) if report.redo_failure.is_none() => {
            format!("`/redo` brings it back. {}", caveat(turn))
        }
        Outcome::Done(_) => caveat(turn).to_owned(),
        _ => String::new(),
    };
    let closing = text::paragraphs([git_note.to_owned(), closing]);
    let words = Words { verb: "undo", done: "Undid", typed: &typed, closing: closing.trim_end() };
    answer(turn, &outcome, &words)
}

/// Guesses from their commands whether the last `count` turns changed git's own state, which no
/// checkpoint sees.
fn has_changed_git(history: &History, count: usize) -> bool {
    let Some((first, _)) = history.turns().rev().take(count).last() else { return false };
    let entries = history.replay_by_entry().skip_while(|entry| entry.id != first.0);
    entries.flat_map(|entry| entry.items).any(|item| match item {
        Replayed::Call { shown, .. } if shown.kind == CallKind::Execute => {
            let words = shown.title.split(|c: char| c.is_whitespace() || ";&|()".contains(c));
            let mut after_git = words.skip_while(|word| *word != "git");
            after_git.any(|word| CHANGING_GIT_WORDS.split(' ').any(|changing| changing == word))
        }
        _ => false,
    })
}

async fn redo(turn: &Turn, args: &Args) -> Answer {
    let outcome = checkpoint::redo(turn, &ToolDocuments, on_obstacle(args)).await?;
    answer(turn, &outcome, &Words { verb: "redo", done: "Redid", typed: "redo", closing: "" })
}

/// The words in which the answer to an undo differs from that to a redo.
struct Words<'a> {
    verb: &'a str,
    done: &'a str,
    /// The command as the user would repeat it.
    typed: &'a str,
    closing: &'a str,
}

fn answer(turn: &Turn, outcome: &Outcome, words: &Words) -> Answer {
    let Words { verb, typed, .. } = words;
    let workspace = turn.session.workspace();
    match outcome {
        // A script would take a success for the change that it asked for.
        Outcome::NothingToDo if turn.session.process.is_one_shot.get() => {
            Err(Failure::Refused(format!(
                "Nothing to {verb}. A run starts a new thread unless it has `--continue` or `--resume`."
            )))
        }
        Outcome::NothingToDo => Ok(format!("Nothing to {verb}.")),
        Outcome::Conflicts(paths) => Err(Failure::Refused(format!(
            "Cannot {verb} without overwriting later changes, so nothing was touched.\n\n{}\n\n\
             `/{typed} keep` leaves those as they are and does the rest.",
            path_list(&workspace, "Changed since", paths)
        ))),
        Outcome::Impossible(cause) => Err(Failure::Refused(format!(
            "Cannot {verb}, since {cause}. Nothing was touched.\n\n\
             `/{typed} keep` leaves all files as they are and does only the messages."
        ))),
        Outcome::Done(report) => {
            turn.audience.send(Event::SessionChanged);
            let mut paragraphs = vec![opening(report, words.done)];
            paragraphs.extend(what_was_done(&workspace, report));
            paragraphs.extend(what_was_left(&workspace, report));
            paragraphs.extend(where_files_are_kept(report));
            paragraphs.push(words.closing.to_owned());
            Ok(text::paragraphs(paragraphs))
        }
    }
}

fn opening(report: &Report, done: &str) -> String {
    let first = report.prompts.first().map_or("", String::as_str);
    match report.prompts.len() {
        1 => format!("{done} the turn “{first}”."),
        count => format!("{done} {count} turns, from “{first}” on."),
    }
}

fn what_was_done(workspace: &Workspace, report: &Report) -> Vec<String> {
    if report.changed_nothing {
        return vec!["No file was changed.".to_owned()];
    }
    let describe_move = |(from, to): &(PathBuf, PathBuf)| {
        format!("{} to {}", quoted(workspace, from), quoted(workspace, to))
    };
    vec![
        path_list(workspace, "Restored", &report.restored),
        path_list(workspace, "Removed", &report.removed),
        bullet_list("Moved", report.moved.iter().map(describe_move)),
        path_list(
            workspace,
            "Restored, but not with their owner, extended attributes or hard links",
            &report.incomplete,
        ),
    ]
}

fn what_was_left(workspace: &Workspace, report: &Report) -> Vec<String> {
    let staying = "These stay, since they may hold the only copy of something that checkpoints do \
        not cover";
    let mut paragraphs = vec![
        path_list(workspace, "Kept, as they have changed since", &report.conflicts),
        path_list(workspace, staying, &report.staying),
        path_list(workspace, "Not covered, being ignored, too large or special", &report.uncovered),
        path_list(workspace, "Not covered, since they may hold secrets", &report.secrets),
    ];
    if let Some(cause) = &report.files_left_because {
        paragraphs.push(format!("All files stay as they are, since {cause}."));
    }
    paragraphs.extend(report.gaps.iter().map(|gap| explain(*gap).to_owned()));
    if let Some(cause) = &report.redo_failure {
        paragraphs.push(format!("What `/redo` needs could not be saved: {cause}."));
    }
    paragraphs
}

fn explain(gap: Gap) -> &'static str {
    match gap {
        Gap::NoCheckpoint => "Some calls ran with no checkpoint, and their changes stay.",
        Gap::Interrupted => {
            "The end of a call was never recorded, as when the agent is interrupted. What it \
             changed cannot be told from later changes, so it stays."
        }
        Gap::NoJournal => {
            "Some calls have no checkpoint here, so whatever they changed stays. It may have \
             expired, or the project may have been moved."
        }
        Gap::DamagedJournal => {
            "A part of the checkpoint could not be written or read, so some changes may stay."
        }
    }
}

fn where_files_are_kept(report: &Report) -> Vec<String> {
    let replaced = report.replaced_in.iter().map(|folder| {
        format!("What this removed or overwrote is kept for 30 days in `{}`.", folder.display())
    });
    let not_restored = report.not_restored_in.iter().map(|folder| {
        format!(
            "The versions that were not put back are kept for 30 days in `{}`.",
            folder.display()
        )
    });
    replaced.chain(not_restored).collect()
}

fn quoted(workspace: &Workspace, path: &Path) -> String {
    text::code(workspace.short(path))
}

fn path_list(workspace: &Workspace, label: &str, paths: &BTreeSet<PathBuf>) -> String {
    bullet_list(label, paths.iter().map(|path| quoted(workspace, path)))
}

/// This is empty if there are no items.
fn bullet_list(label: &str, items: impl ExactSizeIterator<Item = String>) -> String {
    let count = items.len();
    let list: String = items.take(MAX_LISTED).map(|item| format!("\n- {item}")).collect();
    match count {
        0 => String::new(),
        1..=MAX_LISTED => format!("{label}:{list}"),
        _ => format!("{label}:{list}\n- and {} more", count - MAX_LISTED),
    }
}

fn describe_counts(FileCounts { covered, uncovered }: FileCounts) -> String {
    let changed = format!("{} changed", counted(covered, "file", "files"));
    if uncovered == 0 { changed } else { format!("{changed}, and {uncovered} that would stay") }
}

async fn list(turn: &Turn, _: &Args) -> Answer {
    let turns = checkpoint::changed_files(&turn.session, MAX_LISTED).await;
    if turns.is_empty() {
        return Ok("Nothing to rewind.".into());
    }
    let rows = turns.into_iter().enumerate().map(|(index, (prompt, files))| {
        let files = files.map_or("unknown files changed".into(), describe_counts);
        format!("`/rewind {}`: “{prompt}” ({files})", index + 1)
    });
    Ok(format!("To go back to before a turn, type:\n\n{}", text::list(rows)))
}

async fn diff(turn: &Turn, args: &Args) -> Answer {
    let diff = checkpoint::diff(&turn.session, turn_count(args, usize::MAX)?).await?;
    if diff.is_empty() {
        return Ok(format!("No changes. {}", caveat(turn)).trim_end().to_owned());
    }
    Ok(text::fenced("diff", &diff))
}
