//! `/refine`, `/verify` and `/moa`.

use super::{Answer, Args, Command, Failure, Form, Reply, form};
use crate::llm::Message;
use crate::passes::moa;
use crate::passes::quality::{Pass, Switch};
use crate::turn::Turn;

macro_rules! switch_forms {
    ($verb:literal, $run:expr) => {
        &[
            form!("", concat!("Show whether the model is to ", $verb, " its answers"), $run),
            form!("on", concat!("Have it ", $verb, " every answer of this thread"), $run),
            form!("off", concat!("Have it ", $verb, " no answer of this thread"), $run),
            form!("once|next", concat!("Have it ", $verb, " only the next answer"), $run),
            form!("auto|clear", "Go back to what `/config quality` shows", $run),
        ]
    };
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "refine",
        about: "Have the model critique and rewrite its answer",
        forms: switch_forms!("refine", |turn, args| switch(turn, args, Pass::Refine)),
    },
    Command {
        name: "verify",
        about: "Have the model check its answer with questions of its own",
        forms: switch_forms!("verify", |turn, args| switch(turn, args, Pass::Verify)),
    },
    Command {
        name: "moa",
        about: "Ask several models at once and merge their answers",
        forms: &[Form {
            syntax: "<prompt...>",
            about: "Ask the models, with the conversation so far",
            gives_task: false,
            run: |turn, args| Box::pin(ask(turn, args)),
        }],
    },
];

async fn switch(turn: &Turn, args: &Args, pass: Pass) -> Answer {
    let session = &turn.session;
    match args.word {
        "on" => pass.set(session, Switch::On),
        "off" => pass.set(session, Switch::Off),
        "once" => pass.set(session, Switch::Once),
        "auto" => pass.set(session, Switch::Auto),
        _ => {}
    }
    let state = match pass.switch(session) {
        Switch::On => "on".to_owned(),
        Switch::Off => "off".to_owned(),
        Switch::Once => "on once, for the next answer".to_owned(),
        Switch::Auto => {
            let configured = if session.config().get(pass.setting()) { "on" } else { "off" };
            format!("auto: {configured}, by `{}`", pass.setting().name)
        }
    };
    Ok(format!("{pass:?} is {state}."))
}

async fn ask(turn: &Turn, args: &Args) -> Result<Reply, Failure> {
    let text = format!("{}\n{}", &args["prompt"], args.attached.text);
    let prompt = Message { images: args.attached.images.clone(), ..Message::user(text.trim_end()) };
    moa::ask(turn, prompt, format!("/moa {}", &args["prompt"])).await?;
    Ok(Reply::Answered)
}
