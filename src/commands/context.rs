//! `/context`.

use std::path::{Path, PathBuf};

use clap::Parser;

use super::disk::{self, disk_form};
use super::{Answer, Args, Command, Failure};
use crate::knowledge::contexts::{self, Context, Delivery, Labels, Scanner};
use crate::session::Session;
use crate::text::counted;
use crate::{policy, text};

const MAX_LISTED_FILES: usize = 200;
const MAX_LISTED_CAUSES: usize = 10;

pub const COMMANDS: &[Command] = &[Command {
    name: "context",
    about: "Save files as a named context, and attach it to this thread",
    forms: &[
        disk_form!(
            "create|new <name-and-paths...>",
            "Scan files and save them as a context. `--mode` full, summary, chunked, smart or knowledge; `--description`, `--tags a,b`, `--force`",
            create
        ),
        disk_form!(
            "attach|add <name...>",
            "Send a context with every turn. `--priority N`, `--chunks 1,2`, `--rag [K]`, `--full`",
            attach
        ),
        disk_form!("detach|remove <name...>", "Stop sending a context", detach),
        disk_form!("list|ls", "List the saved contexts", list),
        disk_form!("attached", "List the contexts that are attached to this thread", attached),
        disk_form!(
            "show|info|view|inspect <name...>",
            "Show a context's files, or those of `--chunk N`",
            show
        ),
        disk_form!(
            "update|edit <name-and-paths...>",
            "Scan a context's files again, or change what `create` set",
            update
        ),
        disk_form!("merge|join <new-name-and-names...>", "Make one context of several", merge),
        disk_form!("export <name-and-path...>", "Write a context's JSON to a file", export),
        disk_form!("import <path...>", "Save an exported context", import),
        disk_form!("metrics|stats", "Show the number and size of the saved contexts", metrics),
        disk_form!(
            "delete|del|rm <name...>",
            "Refused here: use `chatcli context rm NAME`",
            delete
        ),
    ],
}];

#[derive(Parser)]
struct ScanOptions {
    name: String,
    paths: Vec<String>,
    #[command(flatten)]
    labels: Labels,
    #[arg(long, short)]
    force: bool,
}

#[derive(Parser)]
struct AttachOptions {
    #[arg(required = true)]
    name: Vec<String>,
    #[arg(long, short, default_value_t = 100, allow_negative_numbers = true)]
    priority: i32,
    #[arg(long, short, alias = "chunk", short_alias = 'C', value_delimiter = ',', group = "way")]
    chunks: Vec<usize>,
    #[arg(long, short, group = "way", value_name = "K", value_parser = clap::value_parser!(u8).range(1..=100))]
    rag: Option<Option<u8>>,
    #[arg(long, short, group = "way")]
    full: bool,
}

#[derive(Parser)]
struct ShowOptions {
    #[arg(required = true)]
    name: Vec<String>,
    #[arg(long, short)]
    chunk: Option<usize>,
}

fn parse<Options: Parser>(typed: &str) -> Result<Options, Failure> {
    let words = ["/context".to_owned()].into_iter().chain(disk::words(typed));
    Options::try_parse_from(words).map_err(|error| {
        let rendered = error.to_string();
        match rendered.strip_prefix("error: ").and_then(|text| text.split("\n\n").next()) {
            Some(cause) => {
                format!("{}. `/context` shows the usage.", text::one_line(cause, 300)).into()
            }
            None => Failure::Usage,
        }
    })
}

fn create(session: &Session, args: &Args) -> Answer {
    let ScanOptions { name, paths, labels, force } = parse(&args["name-and-paths"])?;
    if paths.is_empty() {
        return Err(Failure::Usage);
    }
    let mut context = Context::new(&name)?;
    context.set_labels(labels)?;
    let sources: Vec<_> = paths.iter().map(|path| disk::path(session, path)).collect();
    let left_out = scan(session, &mut context, &sources)?;
    contexts::create(session, &mut context, force)?;
    Ok(format!("Created {}. `/context attach {name}` puts it to use.{left_out}", summary(&context)))
}

fn update(session: &Session, args: &Args) -> Answer {
    let ScanOptions { name, paths, labels, .. } = parse(&args["name-and-paths"])?;
    let saved = contexts::find(session, &name)?;
    let mut context = saved.load()?;
    let relabels = labels.description.is_some() || labels.tags.is_some();
    let sources = if !paths.is_empty() {
        paths.iter().map(|path| disk::path(session, path)).collect()
    } else if relabels && labels.mode.is_none() {
        Vec::new()
    } else {
        context.sources()
    };
    if sources.is_empty() && !relabels && labels.mode.is_none() {
        return Err(format!("say what to scan: `/context update {name} PATH…`").into());
    }
    context.set_labels(labels)?;
    let left_out =
        if sources.is_empty() { String::new() } else { scan(session, &mut context, &sources)? };
    context.write(&saved.path)?;
    Ok(format!("Updated {}.{left_out}", summary(&context)))
}

/// Scans into the context, and returns a paragraph on what was left out, if anything was.
fn scan(session: &Session, context: &mut Context, sources: &[PathBuf]) -> Answer {
    let scanner = Scanner { config: &session.config(), readable: &policy::readable(session) };
    let left_out = context.scan(&scanner, sources)?;
    let causes: String =
        left_out.iter().take(MAX_LISTED_CAUSES).map(|cause| format!("\n- {cause}")).collect();
    Ok(match left_out.len() {
        0 => causes,
        count => {
            let more = if count > MAX_LISTED_CAUSES { "\n- …" } else { "" };
            format!("\n\nLeft out {}:{causes}{more}", counted(count, "file", "files"))
        }
    })
}

fn summary(context: &Context) -> String {
    let name = &context.name;
    let files = counted(context.files.len(), "file", "files");
    let bytes = context.total_size;
    let chunks = match context.chunks.len() {
        0 => String::new(),
        count => format!(", {}", counted(count, "chunk", "chunks")),
    };
    let mode = context.mode.word();
    let tokens = bytes / 4;
    format!("context `{name}`: {files}, {bytes} bytes, about {tokens} tokens, mode {mode}{chunks}")
}

fn attach(session: &Session, args: &Args) -> Answer {
    let AttachOptions { name, priority, chunks, rag, full } = parse(&args["name"])?;
    let delivery = match rag {
        Some(most) => Delivery::Passages(most.map(usize::from)),
        None if full => Delivery::Whole,
        None if chunks.is_empty() => Delivery::BySize,
        None => Delivery::Chunks(chunks),
    };
    let saved = contexts::find(session, &name.join(" "))?;
    let attachment = contexts::attach(session, &saved, priority, delivery)?;
    Ok(format!("Attached `{}`. Every turn gets {}.", saved.name, attachment.describe()))
}

fn detach(session: &Session, args: &Args) -> Answer {
    let name = disk::words(&args["name"]).join(" ");
    if !contexts::detach(session, &name) {
        return Err(format!("`{name}` is not attached; `/context attached` shows what is").into());
    }
    Ok(format!("Detached `{name}`."))
}

fn attached(session: &Session, _: &Args) -> Answer {
    let attached = contexts::attached(session);
    if attached.is_empty() {
        return Ok("No context is attached to this thread.".into());
    }
    Ok(text::list(attached.iter().map(|row| {
        let name = text::code(&row.indexed.context.name);
        format!("{name}, priority {}: every turn gets {}", row.priority, row.describe())
    })))
}

fn list(session: &Session, _: &Args) -> Answer {
    let saved = contexts::list(session);
    if saved.is_empty() {
        return Ok("There are no saved contexts. `/context create NAME PATH…` makes one.".into());
    }
    let rows = saved.iter().map(|row| {
        let files = counted(row.file_count, "file", "files");
        let tags: String = row.tags.iter().map(|tag| format!(" {}", text::code(tag))).collect();
        format!(
            "{}: {files}, {} bytes, mode {}. {}{tags}",
            text::code(&row.name),
            row.total_size,
            row.mode,
            row.description
        )
    });
    Ok(text::list(rows))
}

fn show(session: &Session, args: &Args) -> Answer {
    let ShowOptions { name, chunk } = parse(&args["name"])?;
    let context = contexts::find(session, &name.join(" "))?.load()?;
    let files = match chunk {
        Some(number) => &context.chunk(number)?.files,
        None => &context.files,
    };
    let workspace = session.workspace();
    let rows = (files.iter().take(MAX_LISTED_FILES)).map(|file| {
        format!("{}: {} bytes", text::code(workspace.short(Path::new(&file.path))), file.size)
    });
    let paragraphs = [
        format!("Saved on {}, {}.", context.updated_at.date(), summary(&context)),
        context.description.clone(),
        context.tags.iter().map(|tag| format!("`{tag}` ")).collect(),
        text::list(rows),
        match files.len().saturating_sub(MAX_LISTED_FILES) {
            0 => String::new(),
            more => format!("…and {more} more."),
        },
    ];
    Ok(text::paragraphs(paragraphs))
}

fn merge(session: &Session, args: &Args) -> Answer {
    let words = disk::words(&args["new-name-and-names"]);
    let [name, _, _, ..] = words.as_slice() else { return Err(Failure::Usage) };
    let parts = words[1..].iter().map(|name| contexts::find(session, name)?.load());
    let mut context = Context::merged(name, parts)?;
    contexts::create(session, &mut context, false)?;
    Ok(format!("Merged into {}.", summary(&context)))
}

fn export(session: &Session, args: &Args) -> Answer {
    let words = disk::words(&args["name-and-path"]);
    let [name, path] = words.as_slice() else { return Err(Failure::Usage) };
    let saved = contexts::find(session, name)?;
    let path = disk::path(session, path);
    contexts::export(&saved, &path)?;
    Ok(format!("Exported `{}` to `{}`.", saved.name, path.display()))
}

fn import(session: &Session, args: &Args) -> Answer {
    let mut context = Context::import(&disk::path(session, &disk::words(&args["path"]).join(" ")))?;
    contexts::create(session, &mut context, false)?;
    Ok(format!("Imported {}.", summary(&context)))
}

fn metrics(session: &Session, _: &Args) -> Answer {
    let saved = contexts::list(session);
    let attached = contexts::attached(session).len();
    let files = saved.iter().map(|row| row.file_count).fold(0, usize::saturating_add);
    let bytes = saved.iter().map(|row| row.total_size).fold(0, u64::saturating_add);
    let count = counted(saved.len(), "saved context", "saved contexts");
    let files = counted(files, "file", "files");
    Ok(format!("{count} with {files} and {bytes} bytes; {attached} attached here."))
}

/// Deleting needs a confirmation, and a command has no way to ask for one.
fn delete(_: &Session, args: &Args) -> Answer {
    let name = disk::words(&args["name"]).into_iter().filter(|word| !word.starts_with('-'));
    let name = name.collect::<Vec<_>>().join(" ");
    Err(Failure::Refused(format!(
        "Denied: deleting a context needs a confirmation that cannot be given here, so nothing was deleted. \
         Run `chatcli context rm {}` in a terminal, or `/context detach` to stop sending it.",
        shlex::try_quote(&name)?
    )))
}
