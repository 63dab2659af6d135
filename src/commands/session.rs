//! The commands that save, load and compact a conversation.

use super::{Answer, Args, Command, form};
use crate::engine::compaction;
use crate::session::store::{self, Error};
use crate::session::{Found, named};
use crate::text::counted;
use crate::turn::{Event, Turn};
use crate::{sys, text};

const MAX_SEARCH_RESULTS: usize = 20;
/// Threads that were saved by themselves can be hundreds.
const MAX_LISTED_AUTOSAVES: usize = 20;
const STARTS_AFRESH: &str = "Have the model forget this conversation, and begin a new one";

pub const COMMANDS: &[Command] = &[
    Command {
        name: "session",
        about: "Save, load and search conversations",
        forms: &[
            form!(
                "save <name>",
                "Save this conversation under the name, and keep it up to date",
                save
            ),
            form!("load <name>", "Continue a saved conversation in this thread", load),
            form!(
                "attach <name>",
                "Load the conversation if it exists, else save under the name from now on",
                load
            ),
            form!("detach", "Stop saving under the name", detach),
            form!("status", "Show the name and the size of this conversation", status),
            form!("list|ls", "List the saved conversations", list),
            form!("search <words...>", "Find saved conversations by their words", search),
            form!("delete|rm <name>", "Delete a saved conversation", delete),
            form!("new", STARTS_AFRESH, new),
            form!("fork <name>", "Copy this conversation to a new name and continue there", fork),
        ],
    },
    Command {
        name: "clear",
        about: "Start afresh in this thread",
        forms: &[form!("", STARTS_AFRESH, new)],
    },
    Command {
        name: "newsession",
        about: "Another name for /clear",
        forms: &[form!("", STARTS_AFRESH, new)],
    },
    Command {
        name: "compact",
        about: "Summarise older messages to free the context window",
        forms: &[form!(
            "[instruction...]",
            "Summarise now; an instruction says what to keep",
            compact
        )],
    },
];

fn message_count(turn: &Turn) -> String {
    counted(turn.conversation.history().len(), "message", "messages")
}

fn previous_kept_as(name: Option<String>) -> String {
    name.map(|name| format!("\n\nThe previous conversation is kept as `{name}`."))
        .unwrap_or_default()
}

fn has_plan(turn: &Turn) -> bool {
    turn.conversation.history().plan().is_some()
}

/// The editor keeps a plan on screen until another replaces it, so the old one is taken down first.
async fn show_new_conversation(turn: &Turn, had_plan: bool) {
    if had_plan {
        turn.audience.send(Event::Plan(&[]));
    }
    turn.show_conversation().await;
}

async fn save(turn: &Turn, args: &Args) -> Answer {
    let name = &args["name"];
    let aside = previous_kept_as(named::save(&turn.session, name).await?);
    Ok(format!(
        "Saved {} as `{name}`. Each turn is now written there too.{aside}",
        message_count(turn)
    ))
}

async fn load(turn: &Turn, args: &Args) -> Answer {
    let name = &args["name"];
    let had_plan = has_plan(turn);
    match named::load(&turn.session, name).await {
        Ok(aside) => {
            show_new_conversation(turn, had_plan).await;
            Ok(format!(
                "Loaded `{name}` ({}), as shown above. Each turn is now written there too.{}",
                message_count(turn),
                previous_kept_as(aside)
            ))
        }
        Err(Error::Missing(_)) if args.word == "attach" => {
            named::reserve(&turn.session, name).await?;
            Ok(format!("Attached to `{name}`. The next turn creates it."))
        }
        Err(Error::Missing(_)) => Err(format!(
            "the session `{name}` was not found. See `/session list`, or start it with \
             `/session attach {name}`."
        )
        .into()),
        Err(error) => Err(error.into()),
    }
}

async fn detach(turn: &Turn, _: &Args) -> Answer {
    let Some(name) = turn.session.binding() else {
        return Ok("This thread is not bound to a saved session.".into());
    };
    named::detach(&turn.session).await?;
    Ok(format!("Detached from `{name}`. The history stays."))
}

async fn status(turn: &Turn, _: &Args) -> Answer {
    store::adopt(&turn.session).await;
    let name = turn.session.binding().map_or("none".into(), |name| format!("`{name}`"));
    Ok(format!("- Bound session: {name}\n- History: {}", message_count(turn)))
}

async fn list(turn: &Turn, _: &Args) -> Answer {
    let process = turn.session.process.clone();
    let mut saved: Vec<_> = sys::blocking(move || store::list(&process, None).collect()).await;
    if saved.is_empty() {
        return Ok("There are no saved sessions.".into());
    }
    saved.sort_by_key(|saved| std::cmp::Reverse(saved.updated));
    let named_count = saved.iter().filter(|saved| saved.session_id().is_none()).count();
    saved.sort_by_key(|saved| saved.session_id().is_some());
    let older = saved.len().saturating_sub(named_count + MAX_LISTED_AUTOSAVES);
    saved.truncate(named_count + MAX_LISTED_AUTOSAVES);
    let lines = saved.into_iter().map(|saved| {
        let updated = jiff::ZonedDateTime::try_from(saved.updated).ok();
        let updated = updated.map(|time| format!(" ({})", time.strftime("%F %R")));
        let title = saved.title.unwrap_or_else(|| "no title".to_owned());
        format!("{}: {title}{}", text::code(&saved.name), updated.unwrap_or_default())
    });
    let closing = match older {
        0 => "`/session load NAME` continues one.".to_owned(),
        _ => format!("…and {older} older, which `/session search WORDS` finds."),
    };
    Ok(text::paragraphs([text::list(lines), closing]))
}

async fn search(turn: &Turn, args: &Args) -> Answer {
    let config = turn.session.config();
    let words = args["words"].to_owned();
    let found = sys::blocking(move || crate::session::search(&config, &words)).await;
    if found.is_empty() {
        return Ok("No saved session matches.".into());
    }
    let shown = found.iter().take(MAX_SEARCH_RESULTS).map(|Found { name, matches, snippets }| {
        // A snippet may be cut in the middle of some markup.
        let snippets = text::list(snippets.iter().map(text::code));
        format!("`{name}`: {}\n{snippets}", counted(*matches, "match", "matches"))
    });
    let more = found
        .get(MAX_SEARCH_RESULTS)
        .map(|_| format!("…and {} more.", found.len() - MAX_SEARCH_RESULTS));
    Ok(shown.chain(more).collect::<Vec<_>>().join("\n\n"))
}

async fn delete(turn: &Turn, args: &Args) -> Answer {
    named::delete(&turn.session, &args["name"]).await?;
    Ok(format!("Deleted `{}`.", &args["name"]))
}

async fn new(turn: &Turn, _: &Args) -> Answer {
    let had_plan = has_plan(turn);
    let aside = named::clear(&turn.session).await?;
    show_new_conversation(turn, had_plan).await;
    Ok(format!(
        "Started a new conversation: the model no longer sees the messages above.{}",
        previous_kept_as(aside)
    ))
}

async fn fork(turn: &Turn, args: &Args) -> Answer {
    named::fork(&turn.session, &args["name"]).await?;
    Ok(format!(
        "Forked {} to `{}`. This thread continues there.",
        message_count(turn),
        &args["name"]
    ))
}

async fn compact(turn: &Turn, args: &Args) -> Answer {
    store::adopt(&turn.session).await;
    let measure = || {
        let tokens = turn.conversation.history().tokens();
        format!("{} (about {tokens} tokens)", message_count(turn))
    };
    let before = measure();
    if !compaction::compact(turn, &args["instruction"]).await? {
        return Ok(format!(
            "Nothing to compact: the conversation has only {}.",
            message_count(turn)
        ));
    }
    store::save(&turn.session).await;
    Ok(format!("Compacted {before} to {}.", measure()))
}
