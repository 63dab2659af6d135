//! `/jobs`: the programs that the model left running, and the commands and waits that it scheduled.

use futures::future::join_all;

use super::{Answer, Args, Command, Failure, form};
use crate::session::Session;
use crate::text;
use crate::tools::shell::Jobs;
use crate::tools::waits::ScheduledJobs;
use crate::turn::Turn;

const LOG_LINES: usize = 50;
const LISTS: &str = "List this thread's background programs, scheduled commands and waits";

pub const COMMANDS: &[Command] = &[Command {
    name: "jobs",
    about: "List and stop background work",
    forms: &[
        form!("", LISTS, list),
        form!("list|ls", LISTS, list),
        form!("logs|log|show <id>", "Show a job's latest output", logs),
        form!("stop|cancel|kill all", "Stop every job of this thread", stop_all),
        form!("stop|cancel|kill <id>", "Stop one job", stop_one),
    ],
}];

/// A job of either kind, as it is now.
struct Summary {
    id: String,
    what: String,
    state: String,
    is_active: bool,
}

fn summaries(session: &Session) -> Vec<Summary> {
    let programs = session.parts.get::<Jobs>().all().into_iter().map(|job| Summary {
        id: job.id.clone(),
        what: job.line.clone(),
        state: job.state(),
        is_active: job.is_running(),
    });
    let scheduled = session.parts.get::<ScheduledJobs>().all().into_iter().map(|job| Summary {
        state: if job.is_active() { "is waiting".to_owned() } else { job.state().to_owned() },
        is_active: job.is_active(),
        id: job.id,
        what: job.label,
    });
    programs.chain(scheduled).collect()
}

/// Names each job that is running or waiting, with what it does.
pub fn active_jobs(session: &Session) -> Vec<String> {
    let active = summaries(session).into_iter().filter(|job| job.is_active);
    active.map(|job| format!("{} ({})", job.id, text::one_line(&job.what, 120))).collect()
}

impl Summary {
    fn line(&self) -> String {
        format!("**{}** {}: {}", self.id, self.state, text::code(text::one_line(&self.what, 120)))
    }

    /// Stops the job, and tells the model, which would otherwise go on counting on it.
    async fn stop(&self, session: &Session) -> String {
        match session.parts.get::<Jobs>().find(&self.id) {
            Ok(program) => program.stop().await,
            Err(_) => drop(session.parts.get::<ScheduledJobs>().cancel(&self.id)),
        }
        let what = text::one_line(&self.what, 120);
        let topic = format!("The user stopped job {} (", self.id);
        session
            .conversation
            .tell_model_of_session(&topic, session.redact(&format!("{topic}{what}).")));
        format!("Stopped **{}**: {}", self.id, text::code(what))
    }
}

fn find(session: &Session, id: &str) -> Result<Summary, Failure> {
    let found = summaries(session).into_iter().find(|job| job.id.eq_ignore_ascii_case(id));
    found.ok_or_else(|| format!("there is no job {}. `/jobs` lists them.", text::code(id)).into())
}

async fn list(turn: &Turn, _: &Args) -> Answer {
    let jobs = summaries(&turn.session);
    if jobs.is_empty() {
        return Ok("There are no background jobs in this thread.".into());
    }
    let advice = match jobs.iter().find(|job| job.is_active) {
        Some(Summary { id, .. }) => {
            format!("`/jobs logs {id}` shows its output, and `/jobs stop {id}` stops it.")
        }
        None => "None is running.".to_owned(),
    };
    Ok(text::paragraphs([text::list(jobs.iter().map(Summary::line)), advice]))
}

async fn logs(turn: &Turn, args: &Args) -> Answer {
    let session = &turn.session;
    let job = find(session, &args["id"])?;
    let output = match session.parts.get::<Jobs>().find(&job.id) {
        Ok(program) => program.last_lines(LOG_LINES),
        Err(_) => {
            let scheduled = session.parts.get::<ScheduledJobs>().all();
            let same = scheduled.into_iter().find(|scheduled| scheduled.id == job.id);
            same.and_then(|scheduled| scheduled.last_result).unwrap_or_default()
        }
    };
    let shown =
        if output.trim().is_empty() { "No output.".into() } else { text::fenced("", &output) };
    Ok(text::paragraphs([job.line(), shown]))
}

async fn stop_one(turn: &Turn, args: &Args) -> Answer {
    let job = find(&turn.session, &args["id"])?;
    if !job.is_active {
        return Ok(format!("It was already over. {}", job.line()));
    }
    Ok(job.stop(&turn.session).await)
}

async fn stop_all(turn: &Turn, _: &Args) -> Answer {
    let mut jobs = summaries(&turn.session);
    jobs.retain(|job| job.is_active);
    if jobs.is_empty() {
        return Ok("No job is running in this thread.".into());
    }
    Ok(text::list(join_all(jobs.iter().map(|job| job.stop(&turn.session))).await))
}
