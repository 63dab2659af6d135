//! `ask_user`: a form where the editor has one, else buttons, else a question that ends the turn.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::lenient::TextOr;
use super::{Access, BuiltIn, ToolInfo};
use crate::session::{CallKind, Session};
use crate::text;
use crate::turn::{
    Button, ButtonEffect, Dialog, Output, Permit, PreparedCall, Pressed, Topic, Unavailable,
};

const MAX_QUESTIONS: usize = 6;
const MAX_OPTIONS: usize = 8;
const TITLE_CHARACTERS: usize = 80;
const LABEL_CHARACTERS: usize = 60;
/// A question gets buttons if it has no more choices than there are ids here.
const BUTTON_IDS: [&str; 5] = ["choice-1", "choice-2", "choice-3", "choice-4", "choice-5"];

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("required" = ["questions"]))]
pub struct Arguments {
    #[serde(default)]
    #[schemars(with = "Vec<Question>")]
    questions: Vec<TextOr<Question>>,
    // A model with one question often gives its fields here, without the list.
    #[schemars(skip)]
    question: Option<String>,
    #[schemars(skip)]
    header: Option<String>,
    #[schemars(skip)]
    options: Option<Vec<TextOr<Choice>>>,
    #[serde(rename = "multiSelect", alias = "multi_select")]
    #[schemars(skip)]
    allows_several: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Question {
    question: String,
    #[schemars(skip)]
    header: Option<String>,
    #[schemars(with = "Option<Vec<String>>")]
    options: Option<Vec<TextOr<Choice>>>,
    #[serde(rename = "multiSelect", alias = "multi_select")]
    allows_several: Option<bool>,
}

impl From<String> for Question {
    fn from(question: String) -> Self {
        Self { question, ..Self::default() }
    }
}

#[derive(Deserialize)]
struct Choice {
    label: String,
    description: Option<String>,
}

impl From<String> for Choice {
    fn from(label: String) -> Self {
        Self { label, description: None }
    }
}

pub struct AskUser;

impl BuiltIn for AskUser {
    type Args = Arguments;

    const INFO: ToolInfo = ToolInfo {
        name: "ask_user",
        description: "Ask the user for a decision that only they can make.",
        aliases: &["AskUserQuestion", "request_user_input"],
        in_agent_files: &[],
        original_names: &["ask"],
        subject: "@ask",
        access: Access::Reads,
        waits: false,
        for_subagents: false,
    };

    fn prepare(arguments: Arguments, _: &Arc<Session>) -> Result<PreparedCall, String> {
        let Arguments { questions, question, header, options, allows_several } = arguments;
        let listed = questions.into_iter().map(|TextOr(question)| question);
        let single =
            question.map(|question| Question { question, header, options, allows_several });
        let questions: Arc<[Question]> = listed.chain(single).collect();
        let fits = |asked: &Question| {
            !asked.question.trim().is_empty() && asked.choices().count() <= MAX_OPTIONS
        };
        if !(1..=MAX_QUESTIONS).contains(&questions.len()) || !questions.iter().all(fits) {
            return Err(format!(
                "Ask 1 to {MAX_QUESTIONS} questions of at most {MAX_OPTIONS} options."
            ));
        }
        let title = format!("Asking: {}", text::one_line(&questions[0].question, TITLE_CHARACTERS));
        let work = move |permit| ask(permit, questions.clone());
        let call = PreparedCall::new(title, CallKind::Other, Self::INFO.action().automatic(), work);
        Ok(PreparedCall { checkpointed: false, ..call })
    }
}

async fn ask(permit: Permit, questions: Arc<[Question]>) -> Result<Output, String> {
    let message: Vec<&str> = questions.iter().map(|asked| asked.question.as_str()).collect();
    let mut answered = Vec::new();
    match permit.turn.editor.ask(&permit.call_id, &message.join("\n"), form(&questions)).await {
        Ok(None) => return Ok("The user declined to answer. Assume no answer.".to_owned().into()),
        Ok(Some(filled)) => {
            if let Some(answers) = answers(&questions, &filled) {
                return Ok(answers.into());
            }
        }
        Err(Unavailable::NotOffered) => answered = ask_with_buttons(&permit, &questions).await,
        Err(cause) => tracing::debug!(%cause, "a question goes to the chat"),
    }
    let open = &questions[answered.len()..];
    if open.is_empty() {
        return Ok(text::paragraphs(answered).into());
    }
    permit.turn.say_for_good(&text::paragraphs(open.iter().map(Question::markdown)));
    let waiting =
        "The question was put to the user and has no answer yet. Their next message may be it.";
    let text = text::paragraphs(answered.into_iter().chain([waiting.to_owned()]));
    Ok(Output { ends_turn: true, shown: Some(Vec::new()), ..text.into() })
}

/// Asks the questions one by one for as long as a button answers them, and words those answers.
async fn ask_with_buttons(permit: &Permit, questions: &[Question]) -> Vec<String> {
    let mut answered = Vec::new();
    for question in questions.iter().take_while(|question| question.suits_buttons()) {
        let mask = |text: &str| permit.turn.session.redact(text);
        let choices = || BUTTON_IDS.into_iter().zip(question.choices().map(|(label, _)| label));
        let button = |(id, label)| {
            Button::new(id, text::one_line(&mask(label), LABEL_CHARACTERS), ButtonEffect::Allow)
        };
        let in_words = Button::new("in-words", "Answer in my own words", ButtonEffect::Reject);
        let dialog = Dialog {
            topic: Topic::Question { call_id: permit.call_id.clone() },
            title: text::one_line(&mask(&question.question), TITLE_CHARACTERS),
            text: mask(&question.beyond_title_and_buttons()),
            buttons: choices().map(button).chain([in_words]).collect(),
        };
        let pressed = permit.turn.tools.ask(dialog).await;
        let Some((_, label)) = choices().find(|(id, _)| pressed == Pressed::Button(id)) else {
            break;
        };
        answered.push(question.with_answer(label));
    }
    answered
}

fn form(questions: &[Question]) -> Value {
    let names: Vec<String> = (1..=questions.len()).map(|number| format!("q{number}")).collect();
    let mut fields: Map<_, _> =
        names.iter().cloned().zip(questions.iter().map(Question::field)).collect();
    if questions.iter().any(|asked| asked.choices().next().is_some()) {
        fields.insert("note".into(), json!({"type": "string", "title": "Anything to add"}));
    }
    json!({"type": "object", "properties": fields, "required": names})
}

/// Words the answers for the model. There are none if the form came back with nothing in it.
fn answers(questions: &[Question], filled: &Map<String, Value>) -> Option<String> {
    let answer = |name: &str| {
        let words = match filled.get(name)? {
            Value::Array(chosen) => chosen.iter().filter_map(Value::as_str).collect(),
            other => vec![other.as_str()?],
        };
        Some(words.join(", ")).filter(|answer| !answer.trim().is_empty())
    };
    let given: Vec<_> = (1..=questions.len()).map(|number| answer(&format!("q{number}"))).collect();
    let note = answer("note").map(|note| format!("The user adds: {note}"));
    let lines = (questions.iter().zip(&given))
        .map(|(asked, answer)| asked.with_answer(answer.as_deref().unwrap_or("(none given)")));
    (note.is_some() || given.iter().any(Option::is_some))
        .then(|| lines.chain(note).collect::<Vec<_>>().join("\n\n"))
}

impl Question {
    /// Each label, with its description if it has one.
    fn choices(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.options
            .iter()
            .flatten()
            .map(|TextOr(choice)| (choice.label.as_str(), choice.description.as_deref()))
    }

    fn suits_buttons(&self) -> bool {
        self.allows_several != Some(true)
            && (1..=BUTTON_IDS.len()).contains(&self.choices().count())
    }

    fn with_answer(&self, answer: &str) -> String {
        format!("{}\nAnswer: {answer}", self.question)
    }

    fn field(&self) -> Value {
        let choices: Vec<Value> = (self.choices())
            .map(|(label, about)| json!({"const": label, "title": label, "description": about}))
            .collect();
        let mut field = match self.allows_several {
            _ if choices.is_empty() => json!({"type": "string"}),
            Some(true) => json!({"type": "array", "items": {"anyOf": choices}}),
            _ => json!({"type": "string", "oneOf": choices}),
        };
        field["title"] = json!(self.header.as_ref().unwrap_or(&self.question));
        if self.header.is_some() {
            field["description"] = json!(self.question);
        }
        field
    }

    /// Gives what a dialog's title and its buttons' labels leave unsaid, which may be nothing.
    fn beyond_title_and_buttons(&self) -> String {
        if text::one_line(&self.question, TITLE_CHARACTERS) != self.question {
            return self.markdown();
        }
        let labels_say_all = self.choices().all(|(label, about)| {
            about.is_none() && text::one_line(label, LABEL_CHARACTERS) == label
        });
        if labels_say_all { String::new() } else { self.numbered_choices().trim_start().to_owned() }
    }

    fn markdown(&self) -> String {
        format!("{}\n{}", self.question, self.numbered_choices()).trim_end().to_owned()
    }

    /// Each choice begins with a line end.
    fn numbered_choices(&self) -> String {
        let choices = self.choices().zip(1..).map(|((label, about), number): (_, u8)| {
            format!(
                "\n{number}. {label}{}",
                about.map(|about| format!(": {about}")).unwrap_or_default()
            )
        });
        choices.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::lenient;

    #[test]
    fn unknown_names_within_questions_and_options_are_reported() {
        let options = json!(["a", {"label": "b", "preview": "x", "description": null}]);
        let asked = json!({"question": "Which?", "id": "q", "options": options, "hint": null});
        let parsed = lenient::parse::<Arguments>(&json!({"questions": ["Why?", asked]}));
        let mut parsed = parsed.expect("the arguments are readable");
        parsed.unknown.sort();
        assert_eq!(parsed.unknown, ["id", "preview"]);
        assert_eq!(parsed.arguments.questions[1].0.markdown(), "Which?\n\n1. a\n2. b");
    }
}
