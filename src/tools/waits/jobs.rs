//! A session's scheduled commands and waits.

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::session::Session;
use crate::sys::Part;
use crate::text;

const MAX_JOBS: usize = 256;

#[derive(Default)]
pub struct ScheduledJobs(Mutex<Table>);

impl Part for ScheduledJobs {
    type Scope = Session;
}

#[derive(Default)]
struct Table {
    /// How many ids have been given out.
    issued: u64,
    jobs: Vec<Job>,
}

struct Job {
    id: String,
    label: String,
    /// Fired once the job is over, for whatever reason.
    over: CancellationToken,
    cancelled: bool,
    last_result: Option<String>,
}

impl Job {
    fn describe(&self) -> String {
        let state = match (self.over.is_cancelled(), &self.last_result) {
            (false, _) => "active",
            (true, Some(_)) if !self.cancelled => "ended",
            (true, _) => "cancelled",
        };
        format!("{} ({state}): {}", self.id, self.label)
    }
}

impl ScheduledJobs {
    /// Gives the new job's id, and the token that ends it.
    pub fn add(
        &self,
        session: &Session,
        label: String,
    ) -> Result<(String, CancellationToken), String> {
        let mut table = self.0.lock();
        if table.jobs.len() >= MAX_JOBS {
            let oldest = table.jobs.iter().position(|job| job.over.is_cancelled());
            table.jobs.remove(
                oldest.ok_or_else(|| format!("{MAX_JOBS} jobs are active: cancel one first."))?,
            );
        }
        table.issued += 1;
        let id = format!("job-{}", table.issued);
        let over = session.closed.child_token();
        table.jobs.push(Job {
            id: id.clone(),
            label,
            over: over.clone(),
            cancelled: false,
            last_result: None,
        });
        Ok((id, over))
    }

    pub fn record(&self, id: &str, result: String) {
        _ = self.with_job(id, |job| job.last_result = Some(result));
    }

    pub fn list(&self) -> String {
        let lines: Vec<_> = self.0.lock().jobs.iter().map(Job::describe).collect();
        if lines.is_empty() { "No jobs.".to_owned() } else { lines.join("\n") }
    }

    pub fn query(&self, id: &str) -> Result<String, String> {
        self.with_job(id, |job| {
            format!("{}\n{}", job.describe(), job.last_result.as_deref().unwrap_or("No result."))
        })
    }

    pub fn cancel(&self, id: &str) -> Result<String, String> {
        self.with_job(id, |job| {
            job.cancelled |= !job.over.is_cancelled();
            job.over.cancel();
            job.describe()
        })
    }

    fn with_job<T>(&self, id: &str, change: impl FnOnce(&mut Job) -> T) -> Result<T, String> {
        let found = self.0.lock().jobs.iter_mut().find(|job| job.id == id).map(change);
        found.ok_or_else(|| {
            format!("There is no job `{}`: `list` shows them.", text::one_line(id, 40))
        })
    }
}
