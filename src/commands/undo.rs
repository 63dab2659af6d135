//! `/undo`, `/redo`, `/rewind` and `/diff`.

use std::path::PathBuf;

use super::{Answer, Args, Command, Failure, form};
use crate::checkpoint::{self, Journey};
use crate::text;
use crate::tools::files::ToolDocuments;
use crate::turn::{Event, Turn};

pub const COMMANDS: &[Command] = &[
    Command {
        name: "undo",
        about: "Take back the last turn: its file changes and its messages",
        forms: &[
            form!("", "Take it back, unless you have changed its files since", undo),
            form!("keep", "Take it back, but keep the files that you changed", undo),
        ],
    },
    Command {
        name: "redo",
        about: "Bring back what was undone",
        forms: &[
            form!("", "Bring it back, unless you have changed its files since", redo),
            form!("keep", "Bring it back, but keep the files that you changed", redo),
        ],
    },
    Command {
        name: "rewind",
        about: "Take back the last turns",
        forms: &[
            form!("", "List the turns", list),
            form!("<n>", "Take back the last n turns", undo),
            form!("<n> keep", "The same, but keep the files that you changed", undo),
        ],
    },
    Command {
        name: "diff",
        about: "Show what this session changed in your files",
        forms: &[form!("[n]", "All changes, or those of the last n turns", diff)],
    },
];

const NOT_COVERED: &str = "Checkpoints do not cover what commands do to ignored files, outside \
    the project or to git itself, nor background jobs.";

fn count(args: &Args, default: usize) -> Result<usize, Failure> {
    match &args["n"] {
        "" => Ok(default),
        digits => digits.parse().ok().filter(|count| *count > 0).ok_or(Failure::Usage),
    }
}

async fn undo(turn: &Turn, args: &Args) -> Answer {
    let (count, available) = (count(args, 1)?, turn.conversation.history().turns().count());
    if (1..count).contains(&available) {
        let turns =
            if available == 1 { "is only 1 turn" } else { &format!("are only {available} turns") };
        return Err(format!("there {turns}. `/rewind` lists what can be taken back.").into());
    }
    let journey = checkpoint::undo(turn, &ToolDocuments, count, args.word == "keep").await?;
    let typed = if args["n"].is_empty() { "undo".to_owned() } else { format!("rewind {count}") };
    let close = format!("`/redo` brings it back. {NOT_COVERED}");
    Ok(report(turn, &journey, Words { verb: "undo", done: "Undid", typed: &typed, close: &close }))
}

async fn redo(turn: &Turn, args: &Args) -> Answer {
    let journey = checkpoint::redo(turn, &ToolDocuments, args.word == "keep").await?;
    Ok(report(turn, &journey, Words { verb: "redo", done: "Redid", typed: "redo", close: "" }))
}

struct Words<'a> {
    verb: &'a str,
    done: &'a str,
    /// The command as the user would repeat it.
    typed: &'a str,
    close: &'a str,
}

fn report(turn: &Turn, journey: &Journey, Words { verb, done, typed, close }: Words) -> String {
    let (Some(first), count) = (journey.prompts.first(), journey.prompts.len()) else {
        return format!("Nothing to {verb}.");
    };
    if journey.refused {
        return format!(
            "Cannot {verb} without overwriting later changes, so nothing was touched.\n\n{}\n\n\
             `/{typed} keep` leaves those as they are and does the rest.",
            files(turn, "Changed since", &journey.conflicts)
        );
    }
    turn.audience.send(Event::SessionChanged);
    let untouched = journey.restored.is_empty() && journey.removed.is_empty();
    let only_if = |holds, text: &str| if holds { text.to_owned() } else { String::new() };
    let paragraphs = [
        match count {
            1 => format!("{done} the turn “{first}”."),
            _ => format!("{done} {count} turns, from “{first}” on."),
        },
        only_if(untouched, "No file was changed."),
        files(turn, "Restored", &journey.restored),
        files(turn, "Removed", &journey.removed),
        files(turn, "Kept, as they have changed since", &journey.conflicts),
        files(turn, "Not covered, being ignored, too large or special", &journey.uncovered),
        only_if(journey.blind, "Some calls ran with no checkpoint, and their changes stay."),
        close.to_owned(),
    ];
    paragraphs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn files<'a>(turn: &Turn, label: &str, paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let (workspace, mut paths) = (turn.session.workspace(), paths.into_iter());
    let item =
        |path: &PathBuf| format!("\n- `{}`", workspace.short(path).replace(['`', '\n'], " "));
    let list: String = paths.by_ref().take(20).map(item).collect();
    match paths.count() {
        _ if list.is_empty() => list,
        0 => format!("{label}:{list}"),
        more => format!("{label}:{list}\n- and {more} more"),
    }
}

async fn list(turn: &Turn, _: &Args) -> Answer {
    let turns = checkpoint::changed_files(&turn.session, 20).await;
    if turns.is_empty() {
        return Ok("Nothing to rewind.".into());
    }
    let rows = turns.into_iter().zip(1..).map(|((prompt, files), n): (_, usize)| {
        [format!("`/rewind {n}`"), prompt, files.to_string()]
    });
    Ok(text::table(["Type", "To go back to before", "Files changed"], rows))
}

async fn diff(turn: &Turn, args: &Args) -> Answer {
    let diff = checkpoint::diff(&turn.session, count(args, usize::MAX)?).await?;
    Ok(match diff.is_empty() {
        true => format!("No changes. {NOT_COVERED}"),
        false => text::fenced("diff", &diff),
    })
}
