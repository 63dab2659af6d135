//! `/memory` and `/reflect`.

use super::disk::disk_form;
use super::{Answer, Args, Command, Failure, form};
use crate::config::settings;
use crate::knowledge::memory::profile::{self, Profile};
use crate::knowledge::memory::{self, CATEGORIES, Fact, Provenance, journal};
use crate::passes::extraction;
use crate::session::Session;
use crate::turn::Turn;
use crate::{sys, text};

const NO_FACTS: &str = "No facts yet. `/memory remember <text>` adds one.";

pub const COMMANDS: &[Command] = &[
    Command {
        name: "memory",
        about: "Show and change what is remembered between threads",
        forms: &[
            disk_form!(
                "remember <text...>",
                "Add a fact; start with `[gotcha]` to pick its category",
                remember
            ),
            disk_form!("forget <text...>", "Delete the facts that contain the text", forget),
            disk_form!("facts [category]", "List facts with their scores", facts),
            disk_form!("profile", "Show what is known about you", show_profile),
            disk_form!(
                "profile set <key=value...>",
                "Set a field; an empty value removes it",
                set_profile
            ),
            disk_form!("longterm|long-term|lt", "Show the facts by category", longterm),
            disk_form!("timeline [words-or-period...]", "Show past episodes", timeline),
            form!("compact", "Have the model merge facts, and delete old notes", compact),
            disk_form!("stats", "Count the facts, episodes, topics and projects", stats),
            disk_form!("topics", "Show recurring topics", topics),
            disk_form!("projects", "Show known projects", projects),
            disk_form!("list", "List the memory files", list),
            disk_form!("load [date]", "Add a day's notes and the facts to this conversation", load),
            disk_form!("week", "Show the notes of the last seven days", week),
            disk_form!("[date]", "Show the notes of `today`, `yesterday` or `YYYY-MM-DD`", day),
        ],
    },
    Command {
        name: "reflect",
        about: "Remember a lesson",
        forms: &[disk_form!(
            "[lesson...]",
            "Store a lesson, with no model call; alone, list them",
            reflect
        )],
    },
];

fn store(session: &Session, fact: Fact) -> Answer {
    if !session.config().get(&settings::MEMORY) {
        return Err(format!("memory is switched off by `{}`", settings::MEMORY.name).into());
    }
    Ok(memory::remember(session, fact)?)
}

fn remember(session: &Session, args: &Args) -> Answer {
    let typed = &args["text"];
    let bracketed = typed.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (category, content) = bracketed
        .filter(|(word, rest)| {
            CATEGORIES.contains(&&*word.trim().to_lowercase()) && !rest.starts_with('(')
        })
        .unwrap_or(("", typed));
    store(session, Fact::learned(session, content, category, Provenance::User)?)
}

fn forget(session: &Session, args: &Args) -> Answer {
    Ok(memory::forget(session, &args["text"])?)
}

fn reflect(session: &Session, args: &Args) -> Answer {
    let lesson = text::one_line(&args["lesson"], usize::MAX);
    if lesson.is_empty() || lesson == "list" {
        return facts_of(session, "lesson", "No lessons yet. `/reflect <lesson>` stores one.");
    }
    if is_about_queue(&lesson) {
        return Ok("No lessons are queued: one is stored only by `/reflect <lesson>`.".into());
    }
    let content = format!(
        "LESSON: {lesson}\nMISTAKE: (not stated)\nCORRECTION: (as the lesson says)\nTRIGGER: manual"
    );
    let mut fact = Fact::learned(session, &content, "lesson", Provenance::User)?;
    fact.tags = ["reflexion", "trigger:manual", "user-supplied"].map(Into::into).into();
    store(session, fact)
}

/// Whether this is one of the original's subcommands for its queue of lessons, and so no lesson.
fn is_about_queue(typed: &str) -> bool {
    match typed.split_once(' ') {
        None => matches!(typed, "failed" | "drain" | "retry" | "purge"),
        Some(("retry" | "purge", id)) => !id.contains(' ') && id.contains(char::is_numeric),
        Some(_) => false,
    }
}

fn facts(session: &Session, args: &Args) -> Answer {
    let if_empty = match &args["category"] {
        "" => NO_FACTS.to_owned(),
        other => format!("No facts in `{other}`. The categories are {}.", CATEGORIES.join(", ")),
    };
    facts_of(session, &args["category"], &if_empty)
}

fn facts_of(session: &Session, category: &str, if_empty: &str) -> Answer {
    let known = memory::known(session)?;
    let rows = (known.facts.iter())
        .filter(|fact| category.is_empty() || fact.category.eq_ignore_ascii_case(category))
        .map(|fact| {
            let score = format!("{:.2}", fact.score);
            let uses = fact.access_count.to_string();
            [fact.content.clone(), fact.category.clone(), score, uses]
        });
    Ok(table_or(if_empty, ["Fact", "Category", "Score", "Uses"], rows.collect()))
}

fn table_or<const N: usize>(if_empty: &str, header: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() { if_empty.to_owned() } else { text::table(header, rows) }
}

fn longterm(session: &Session, _: &Args) -> Answer {
    match &memory::known(session)?.facts[..] {
        [] => Ok(NO_FACTS.into()),
        facts => Ok(memory::markdown(&session.config(), facts)),
    }
}

fn show_profile(session: &Session, _: &Args) -> Answer {
    Ok(match Profile::load(&session.config())?.lines()[..] {
        [] => "Your profile is empty. `/memory profile set name=Ana` starts it.".into(),
        ref lines => format!("- {}", lines.join("\n- ")),
    })
}

fn set_profile(session: &Session, args: &Args) -> Answer {
    let pair =
        args["key=value"].split_once(['=', ':']).map(|(key, value)| (key.trim(), value.trim()));
    let (key, value) = pair.filter(|(key, _)| !key.is_empty()).ok_or(Failure::Usage)?;
    profile::set(&session.config(), key, value)?;
    Ok(format!("Profile updated.\n\n{}", show_profile(session, args)?))
}

fn timeline(session: &Session, args: &Args) -> Answer {
    Ok(journal::timeline(&session.config(), &args["words-or-period"])?)
}

fn topics(session: &Session, _: &Args) -> Answer {
    let fields = ["name", "mentions", "last_seen", "summary"];
    let rows = journal::records(&session.config(), "topics.json", fields)?;
    Ok(table_or("No topics are recorded.", ["Topic", "Mentions", "Last seen", "Summary"], rows))
}

fn projects(session: &Session, _: &Args) -> Answer {
    let fields = ["name", "status", "path", "technologies", "last_active"];
    let rows = journal::records(&session.config(), "projects.json", fields)?;
    let header = ["Project", "Status", "Path", "Technologies", "Last active"];
    Ok(table_or("No projects are recorded.", header, rows))
}

fn stats(session: &Session, _: &Args) -> Answer {
    let config = session.config();
    let known = memory::known(session)?;
    let mut rows = vec![["Facts".to_owned(), known.facts.len().to_string()]];
    for category in CATEGORIES {
        let count = known.facts.iter().filter(|fact| fact.category == category).count();
        if count > 0 {
            rows.push([format!("Facts: {category}"), count.to_string()]);
        }
    }
    for list in ["Episodes", "Topics", "Projects"] {
        let records = journal::records(&config, &format!("{}.json", list.to_lowercase()), []);
        rows.push([
            list.into(),
            records.map_or_else(|error| error.to_string(), |all| all.len().to_string()),
        ]);
    }
    Ok(text::table(["Memory", "Count"], rows))
}

fn list(session: &Session, _: &Args) -> Answer {
    let rows = journal::files(&session.config()).into_iter().map(|path| {
        [path.display().to_string(), path.metadata().map_or(0, |file| file.len()).to_string()]
    });
    Ok(table_or("There are no memory files yet.", ["File", "Bytes"], rows.collect()))
}

fn day(session: &Session, args: &Args) -> Answer {
    let date = journal::date(&args["date"]).ok_or(Failure::Usage)?;
    let if_empty = || format!("No notes for {date}. `/memory facts` lists what is remembered.");
    Ok(journal::note(&session.config(), date)?.unwrap_or_else(if_empty))
}

fn week(session: &Session, _: &Args) -> Answer {
    let note = |days| journal::note(&session.config(), journal::days_ago(days)).transpose();
    let notes = (0..7).rev().filter_map(note).collect::<Result<Vec<_>, _>>()?;
    Ok(if notes.is_empty() {
        "No notes in the last seven days.".into()
    } else {
        notes.join("\n\n")
    })
}

fn load(session: &Session, args: &Args) -> Answer {
    let config = session.config();
    let date = journal::date(&args["date"]).ok_or(Failure::Usage)?;
    let note = journal::note(&config, date)?.ok_or(format!("there are no notes for {date}"))?;
    let facts = memory::markdown(&config, &memory::known(session)?.facts);
    let opening = format!("[MEMORY CONTEXT of {date}]");
    let loaded = format!("{opening}\n\n{}\n\n{facts}", text::ends(&note, 32 << 10));
    let loaded = session.redact(&loaded);
    let conversation = &session.conversation;
    if conversation.history().messages().any(|message| message.text.starts_with(&opening)) {
        return Ok(format!("The notes of {date} are already in this conversation."));
    }
    conversation.push_note(loaded, Vec::new());
    Ok(format!("Added the notes of {date} and the long-term memory to this conversation."))
}

async fn compact(turn: &Turn, _: &Args) -> Answer {
    let (before, after) = extraction::merge_facts(turn).await?;
    let config = turn.session.config();
    let notes = sys::blocking(move || journal::delete_old_notes(&config)).await?;
    Ok(format!(
        "Compacted memory from {before} to {after} fact(s), and deleted {notes} old note(s)."
    ))
}
