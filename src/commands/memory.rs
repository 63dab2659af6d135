//! `/memory` and `/reflect`.

use super::disk::disk_form;
use super::{Answer, Args, Command, Failure, form};
use crate::config::settings;
use crate::knowledge::memory::profile::{self, Profile};
use crate::knowledge::memory::{self, CATEGORIES, Fact, Provenance, journal};
use crate::passes::extraction;
use crate::session::Session;
use crate::text::counted;
use crate::turn::Turn;
use crate::{sys, text};

const NO_FACTS: &str = "No facts yet. `/memory remember <text>` adds one.";
/// The original stores a lesson in four lines. These three say nothing if the user wrote it.
const REST_OF_LESSON: &str =
    "\nMISTAKE: (not stated)\nCORRECTION: (as the lesson says)\nTRIGGER: manual";
const FACTS_IN_OVERVIEW: usize = 20;

pub const COMMANDS: &[Command] = &[
    Command {
        name: "memory",
        about: "Show and change what is remembered between threads",
        forms: &[
            disk_form!(
                "",
                "Show the strongest facts, and today's notes if there are any",
                overview
            ),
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
            disk_form!(
                "timeline [words-or-period...]",
                "Show the past tasks that the original's terminal recorded",
                timeline
            ),
            form!("compact", "Have the model merge facts, and delete old notes", compact),
            disk_form!("stats", "Count the facts, episodes, topics and projects", stats),
            disk_form!("topics", "Show recurring topics", topics),
            disk_form!("projects", "Show known projects", projects),
            disk_form!("list", "List the memory files", list),
            disk_form!("load [date]", "Add a day's notes and the facts to this conversation", load),
            disk_form!("week", "Show the notes of the last seven days", week),
            disk_form!("<date>", "Show the notes of `today`, `yesterday` or `YYYY-MM-DD`", day),
        ],
    },
    Command {
        name: "reflect",
        about: "Remember a lesson",
        forms: &[disk_form!(
            "[lesson...]",
            "Store a lesson, with no model call; alone, list the lessons",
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

fn overview(session: &Session, _: &Args) -> Answer {
    let config = session.config();
    let known = memory::known(session)?;
    let strongest = known.facts.iter().take(FACTS_IN_OVERVIEW).map(shown);
    let count = counted(known.facts.len(), "fact", "facts");
    let opening = match known.facts.len() {
        0 => NO_FACTS.to_owned(),
        1..=FACTS_IN_OVERVIEW => format!("Memory holds {count}:"),
        _ => format!("Memory holds {count}, which `/memory facts` lists. The strongest are:"),
    };
    let off = (!config.get(&settings::MEMORY))
        .then(|| format!("⚠️ `{}` is off, so the model gets none of this.", settings::MEMORY.name));
    Ok(text::paragraphs([
        off.unwrap_or_default(),
        opening,
        text::list(strongest),
        journal::note(&config, journal::days_ago(0))?.unwrap_or_default(),
        "`/help memory` shows what else there is.".to_owned(),
    ]))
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
    let content = format!("LESSON: {lesson}{REST_OF_LESSON}");
    let mut fact = Fact::learned(session, &content, "lesson", Provenance::User)?;
    fact.tags = ["reflexion", "trigger:manual", "user-supplied"].map(Into::into).into();
    Ok(store(session, fact)?.replace(&REST_OF_LESSON.replace('\n', " "), ""))
}

fn shown(fact: &Fact) -> &str {
    fact.content.strip_suffix(REST_OF_LESSON).unwrap_or(&fact.content)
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
            let Fact { category, score, access_count, .. } = fact;
            format!("{} ({category}; score {score:.2}; uses: {access_count})", shown(fact))
        });
    Ok(list_or(if_empty, rows))
}

fn list_or(if_empty: &str, lines: impl Iterator<Item = String>) -> String {
    Some(text::list(lines)).filter(|list| !list.is_empty()).unwrap_or_else(|| if_empty.to_owned())
}

/// Gives a record as its name, followed by those of its labelled fields that are filled.
fn record_line<const N: usize>(labels: [&str; N], record: [String; N]) -> String {
    let mut fields = labels.iter().zip(record);
    let name = fields.next().map(|(_, name)| name).unwrap_or_default();
    let filled = fields.filter(|(_, value)| !value.is_empty());
    let details: Vec<_> = filled.map(|(label, value)| format!("{label}{value}")).collect();
    format!("**{name}**: {}", details.join("; "))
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
    let fields = ["name", "summary", "mentions", "last_seen"];
    let rows = journal::records(&session.config(), "topics.json", fields)?;
    let line = |record| record_line(["", "", "mentions: ", "last seen "], record);
    Ok(list_or("No topics are recorded.", rows.into_iter().map(line)))
}

fn projects(session: &Session, _: &Args) -> Answer {
    let fields = ["name", "status", "path", "technologies", "last_active"];
    let rows = journal::records(&session.config(), "projects.json", fields)?;
    let line = |record| record_line(["", "", "in ", "uses ", "last active "], record);
    Ok(list_or("No projects are recorded.", rows.into_iter().map(line)))
}

fn stats(session: &Session, _: &Args) -> Answer {
    let config = session.config();
    let known = memory::known(session)?;
    let mut rows = vec![format!("Facts: {}", known.facts.len())];
    for category in CATEGORIES {
        let count = known.facts.iter().filter(|fact| fact.category == category).count();
        if count > 0 {
            rows.push(format!("Facts in `{category}`: {count}"));
        }
    }
    for list in ["Episodes", "Topics", "Projects"] {
        let records = journal::records(&config, &format!("{}.json", list.to_lowercase()), []);
        let count = records.map_or_else(|error| error.to_string(), |all| all.len().to_string());
        rows.push(format!("{list}: {count}"));
    }
    Ok(text::list(rows))
}

fn list(session: &Session, _: &Args) -> Answer {
    let config = session.config();
    let rows = journal::files(&config).into_iter().map(|path| {
        let bytes = path.metadata().map_or(0, |file| file.len());
        let inside = path.strip_prefix(config.dir()).unwrap_or(&path);
        format!("{}: {bytes} bytes", text::code(inside.display()))
    });
    Ok(match text::list(rows).as_str() {
        "" => "There are no memory files yet.".to_owned(),
        files => format!("In {}:\n\n{files}", text::code(config.dir().display())),
    })
}

fn day(session: &Session, args: &Args) -> Answer {
    let date = journal::date(&args["date"]).ok_or(Failure::Usage)?;
    let if_empty = || {
        format!("No notes for {date}. Facts are kept apart from daily notes: see `/memory facts`.")
    };
    Ok(journal::note(&session.config(), date)?.unwrap_or_else(if_empty))
}

fn week(session: &Session, _: &Args) -> Answer {
    let note = |days| journal::note(&session.config(), journal::days_ago(days)).transpose();
    let notes = (0..7).rev().filter_map(note).collect::<Result<Vec<_>, _>>()?;
    Ok(if notes.is_empty() {
        "No notes in the last seven days. Facts are kept apart from them: see `/memory facts`."
            .into()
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
        "Compacted memory from {before} to {}, and deleted {}.",
        counted(after, "fact", "facts"),
        counted(notes, "old note", "old notes")
    ))
}
