//! A mixture of agents: several models answer at once, and one merges what they say.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::whole_text::whole_text;
use crate::config::settings;
use crate::llm::{Choice, Message, Model, Request};
use crate::session::{Background, History, Mode, store};
use crate::turn::{Event, Turn, Voice};
use crate::{briefing, knowledge, policy, text};

const DEFAULT_MEMBERS: usize = 4;
const MAX_MEMBERS: usize = 16;
/// Members get less than all of the time, so that a silent one does not cost the others' answers.
const MEMBER_TIME: Duration = Duration::from_secs(180);
const WHOLE_TIME: Duration = Duration::from_secs(300);

/// Shows who answered and the merged answer, and adds the prompt and that answer to the history.
/// `typed` is the prompt as the user wrote it.
pub async fn ask(turn: &Turn, prompt: Message, typed: String) -> Result<(), String> {
    let session = &turn.session;
    let start = Instant::now();
    let merger = match session.config().get(&settings::MOA_AGGREGATOR).as_str() {
        "" => turn.model().await,
        named => turn.model_for(&choice(named)).await,
    };
    let merger = merger.map_err(|error| error.to_string())?;
    let names = members(turn).await?;
    store::adopt(session).await;
    let panel = Panel { turn, prompt: &prompt };

    let outcomes = join_all(names.iter().map(|name| panel.member(name, start + MEMBER_TIME))).await;
    let mut roll = String::new();
    let mut answers = String::new();
    for (name, outcome) in names.iter().zip(outcomes) {
        match outcome {
            Ok((id, answer)) => {
                roll += &format!("- ✓ {id}\n");
                answers += &format!("\n\n{}", text::fenced("answer", &answer));
            }
            Err(cause) => roll += &format!("- ✗ {name}: {cause}\n"),
        }
    }
    if answers.is_empty() {
        return Err(format!("no model answered.\n\n{roll}"));
    }
    let merge = format!(
        "\n\n[Several models answered this as follows. Some may be wrong. Write the one best answer: keep what is right, settle where they differ, and do not mention them.]{answers}"
    );
    let merged = panel.call(&merger, &merge, start + WHOLE_TIME).await;
    let merged =
        merged.map_err(|cause| format!("{} could not merge the answers: {cause}", merger.id))?;

    turn.say(&format!("{roll}\nMerged by {}:", merger.id));
    turn.conversation.push_prompt_with(prompt, Some(typed), Background::default());
    turn.audience.send(Event::Reply(turn.conversation.expect_reply()));
    turn.audience.send(Event::Text(&session.redact(&merged)));
    turn.conversation.push_reply(Message::assistant(merged));
    Ok(())
}

/// The models that the user has listed, or else the first few providers that are set up.
async fn members(turn: &Turn) -> Result<Vec<String>, String> {
    let config = turn.session.config();
    let listed = config.get(&settings::MOA_MODELS);
    let listed = listed.split([',', ';', '\n']).map(str::trim);
    let listed: Vec<String> = listed.filter(|name| !name.is_empty()).map(Into::into).collect();
    if listed.len() > MAX_MEMBERS {
        return Err(format!("`{}` names over {MAX_MEMBERS} models", settings::MOA_MODELS.name));
    }
    if !listed.is_empty() {
        return Ok(listed);
    }
    let mut providers = turn.session.process.models.configured(&config).await;
    providers.sort_unstable();
    Ok(providers.into_iter().take(DEFAULT_MEMBERS).map(Into::into).collect())
}

/// Reads a name of the form `provider[:model]`.
fn choice(name: &str) -> Choice {
    let (provider, model) = name.split_once(':').unwrap_or((name, ""));
    Choice {
        provider: Some(provider.trim().to_uppercase()),
        model: Some(model.trim().to_owned()).filter(|model| !model.is_empty()),
        ..Choice::default()
    }
}

/// Puts one prompt to any number of models.
struct Panel<'a> {
    turn: &'a Turn,
    prompt: &'a Message,
}

impl Panel<'_> {
    /// Gives the member's id and its answer, which is shown whole so that two never interleave.
    async fn member(&self, name: &str, deadline: Instant) -> Result<(String, String), String> {
        let model = self.turn.model_for(&choice(name)).await.map_err(|error| error.to_string())?;
        if !self.prompt.images.is_empty() && !model.takes_images {
            self.turn.warn(&format!("{} takes no images, so it did not get yours.", model.id));
        }
        let answer = self.call(&model, "", deadline).await?;
        self.turn.audience.send(Event::Thought(&format!("**{}**\n\n{answer}\n\n", model.id)));
        Ok((model.id.clone(), answer))
    }

    async fn call(&self, model: &Model, more: &str, deadline: Instant) -> Result<String, String> {
        let session = &self.turn.session;
        let mode = Mode::Chat;
        // The knowledge is put together for each model anew, since their windows differ.
        let knowledge =
            knowledge::assemble(session, mode, model, &self.prompt.text, policy::readable).await;
        let background = briefing::background(self.turn, mode, model, knowledge).await;
        let mut history = History::clone(&session.conversation.history());
        let mut prompt = self.prompt.clone();
        prompt.text += more;
        history.push_prompt_with(prompt, None, background);
        let request = Request {
            system: briefing::system_prompt(mode, session, &history, &[]).into(),
            messages: history.for_model(model, false),
            ..Request::default()
        };
        let reply =
            timeout_at(deadline, whole_text(self.turn, model, &request, Voice::Silent)).await;
        reply.unwrap_or_else(|_| Err("it did not answer in time".into()))
    }
}
