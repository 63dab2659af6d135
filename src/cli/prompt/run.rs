//! A run from its input to its exit status.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::Arc;

use agent_client_protocol_schema::v1::DeleteSessionRequest;
use layers::schema::{ContentBlock, StopReason, method};
use serde::de::IgnoredAny;
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::client::Client;
use super::console::{Console, Streamed, print_note};
use super::schema::{AnswerSchema, NOTE_TOPIC};
use super::summary::{Failure, Summary};
use super::{input, thread};
use crate::acp::Agent;
use crate::cli::support::{CommandResult, printable, shutdown_token};
use crate::llm::Role;
use crate::session::{Process, Session, TurnId, store};
use crate::{checkpoint, commands, sys};

const PIPE_BYTES: usize = 64 << 10;

pub async fn run(arguments: Arguments, process: &Arc<Process>) -> CommandResult<ExitCode> {
    let mut summary = Summary::default();
    if let Err(failure) = serve(&arguments, process, &mut summary).await {
        summary.exit_status = failure.exit_status();
        summary.error = Some(failure.to_string());
    }
    if arguments.json {
        writeln!(stdout(), "{}", serde_json::to_string(&summary)?)?;
    } else if Streamed::of(&arguments) == Streamed::Nothing && !summary.text.is_empty() {
        writeln!(stdout(), "{}", printable(&summary.text))?;
    }
    if let Some(error) = &summary.error {
        print_note(&format!("chatcli: {error}"));
    }
    Ok(summary.exit_status.into())
}

/// What a run is to do.
struct Task {
    prompt: Vec<ContentBlock>,
    schema: Option<AnswerSchema>,
}

impl Task {
    async fn read(arguments: &Arguments) -> Result<Self, Failure> {
        let mut schema = None;
        if let Some(path) = arguments.schema.clone() {
            let shown = path.display().to_string();
            let unusable =
                |cause| Failure::Usage(format!("cannot use the schema {shown}: {cause}"));
            schema =
                Some(sys::blocking(move || AnswerSchema::read(&path)).await.map_err(unusable)?);
        }
        let prompt = input::read_prompt(arguments.prompt.as_deref().unwrap_or_default()).await?;
        Ok(Self { prompt, schema })
    }
}

/// Runs the agent in this process, for as long as its one client needs it.
async fn serve(
    arguments: &Arguments,
    process: &Arc<Process>,
    summary: &mut Summary,
) -> Result<(), Failure> {
    let interrupt = shutdown_token()?;
    let task = interrupt.run_until_cancelled(Task::read(arguments)).await;
    let task = task.ok_or(Failure::Interrupted)??;

    process.is_one_shot.set(true);
    let agent = Agent::new(process.clone());
    let (to_agent, agent_input) = tokio::io::duplex(PIPE_BYTES);
    let (agent_output, from_agent) = tokio::io::duplex(PIPE_BYTES);
    let is_done = CancellationToken::new();
    let serving =
        layers::serve(agent_input, agent_output, |peer| agent.stack(peer), is_done.clone());
    let console = Console::new(Streamed::of(arguments));
    let client = Client::new(to_agent, from_agent, interrupt, console);
    let driving = async {
        let _ends_serving = is_done.drop_guard_ref();
        drive(client, task, arguments, process, summary).await
    };
    let ((), outcome) = tokio::join!(serving, driving);
    agent.shut_down().await;
    outcome
}

async fn drive(
    mut client: Client,
    task: Task,
    arguments: &Arguments,
    process: &Arc<Process>,
    summary: &mut Summary,
) -> Result<(), Failure> {
    let session = thread::open(&mut client, arguments, process).await?;
    summary.session_id = Some(session.id.clone());
    let spent_before = session.spend();
    let mut run = Run { client, session, summary, turns: 0 };
    let answer = run.answer(task).await;

    let Run { mut client, session, summary, turns } = run;
    client.console.release_words(&summary.text);
    for job in commands::active_jobs(&session) {
        let job = session.redact(&job);
        print_note(&format!("warning: Job {job} had not finished, and ends with this run."));
    }
    summary.count_spend(&spent_before, &session.spend());
    let changed = checkpoint::changed_paths(&session, turns).await;
    summary.changed_files =
        changed.paths.iter().map(|path| session.workspace().short(path)).collect();
    summary.changed_files_incomplete = !changed.is_complete;
    let has_open_question = client.console.has_open_question();
    summary.skipped_actions = std::mem::take(&mut client.console.skipped);

    if arguments.no_save && !arguments.continues && arguments.resume.is_none() {
        // No thread will ever lead to its checkpoints and its big outputs.
        let deletion = DeleteSessionRequest::new(session.id.clone());
        _ = client.request::<IgnoredAny>(method::DELETE, deletion).await;
    }
    answer?;
    if has_open_question {
        return Err(Failure::NeedsUser(
            "a question needs an answer; give it with `chatcli -p ANSWER --continue`",
        ));
    }
    if !summary.skipped_actions.is_empty() {
        return Err(Failure::NeedsUser(
            "an action needed approval, and was skipped; see --approval",
        ));
    }
    Ok(())
}

struct Run<'a> {
    client: Client,
    session: Arc<Session>,
    summary: &'a mut Summary,
    /// The run has added this many turns to the thread. Most slash commands add none.
    turns: usize,
}

impl Run<'_> {
    /// Leaves the final answer in the summary. Under a schema, that is one that fits, or none.
    async fn answer(&mut self, Task { prompt, schema }: Task) -> Result<(), Failure> {
        let Some(schema) = schema else { return self.take_turn(prompt).await };
        self.session.conversation.tell_model(NOTE_TOPIC, schema.note_for_model());
        let mut outcome = self.take_turn(prompt).await;
        let may_try_again =
            outcome.is_ok() && self.turns > 0 && !self.client.console.has_open_question();
        if may_try_again && let Err(fault) = schema.check(&self.summary.text) {
            outcome = self.correct_answer(&fault).await;
        }
        let answer = std::mem::take(&mut self.summary.text);
        outcome?;
        match schema.check(&answer) {
            Ok(json) => json.clone_into(&mut self.summary.text),
            Err(_) if self.client.console.has_open_question() => {}
            Err(fault) => {
                return Err(Failure::Failed(format!(
                    "the answer does not fit the schema: {fault}"
                )));
            }
        }
        Ok(())
    }

    /// Gives the model one more try at an answer that fits the schema.
    async fn correct_answer(&mut self, fault: &str) -> Result<(), Failure> {
        self.client.console.release_words("");
        print_note(&format!("Asking again, since the answer does not fit the schema: {fault}"));
        let had_reply = self.ends_with_reply();
        let correction = format!(
            "That answer does not fit the schema: {fault}\nChange nothing, and reply with the \
             corrected JSON alone."
        );
        self.take_turn(vec![ContentBlock::text(correction)]).await?;
        // `/undo` takes back one turn, and that must be the one that did the work.
        let changed = checkpoint::changed_paths(&self.session, 1).await;
        let only_reworded = changed.is_complete && changed.paths.is_empty();
        if self.turns == 2 && only_reworded && !self.summary.text.is_empty() {
            self.session.conversation.drop_last_turn();
            if had_reply {
                self.session.conversation.rewrite_last_reply(self.summary.text.clone());
            }
            self.turns = 1;
            store::save(&self.session).await;
        }
        Ok(())
    }

    async fn take_turn(&mut self, prompt: Vec<ContentBlock>) -> Result<(), Failure> {
        self.summary.text.clear();
        self.summary.stop_reason = None;
        let turn_before = self.last_turn().await;
        let calls_before = self.model_calls();
        let ended = self.client.prompt(&self.session.id, prompt).await;
        // `/undo` and `/redo` change the last turn too, but they call no model.
        let is_new_turn =
            self.model_calls() > calls_before && self.last_turn().await != turn_before;
        self.turns += usize::from(is_new_turn);
        let ended = ended?;
        self.summary.stop_reason = Some(ended.stop_reason);

        let cause = match ended.stop_reason {
            StopReason::EndTurn if ended.meta.chatcli.command_failed => {
                return Err(Failure::Failed(self.client.console.take_words()));
            }
            StopReason::EndTurn
                if ended.meta.chatcli.ended_by_hook && !(is_new_turn && self.ends_with_reply()) =>
            {
                "a hook ended the turn before the model had answered"
            }
            StopReason::EndTurn => {
                self.summary.text = self.final_answer(is_new_turn);
                return Ok(());
            }
            StopReason::MaxTokens => {
                self.summary.text = self.final_answer(is_new_turn);
                "the answer was cut off at the output limit"
            }
            StopReason::Cancelled => return Err(Failure::Interrupted),
            StopReason::Refusal => "the model declined the request",
            _ => "the turn was stopped before its end",
        };
        Err(Failure::Failed(cause.to_owned()))
    }

    /// The updates do not tell the model's last reply from a draft or a remark beside it, so it is
    /// taken from the history. A command's output and a question are only in the updates.
    fn final_answer(&self, is_new_turn: bool) -> String {
        let console = &self.client.console;
        let history = self.session.conversation.history();
        match history.messages().last().filter(|_| is_new_turn) {
            Some(last) if last.role == Role::Assistant => last.text.trim_end().to_owned(),
            Some(last) if last.role == Role::Tool && !console.has_open_question() => String::new(),
            _ => console.last_words().to_owned(),
        }
    }

    fn ends_with_reply(&self) -> bool {
        let history = self.session.conversation.history();
        history.messages().last().is_some_and(|last| last.role == Role::Assistant)
    }

    async fn last_turn(&self) -> Option<TurnId> {
        checkpoint::last_turns(&self.session, 1).await.pop().map(|(id, _)| id)
    }

    fn model_calls(&self) -> u64 {
        self.session.spend().models.values().map(|account| account.requests).sum()
    }
}
