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

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub label: String,
    /// Fired once the job is over, for whatever reason.
    over: CancellationToken,
    cancelled: bool,
    pub last_result: Option<String>,
}

impl Job {
    pub fn is_active(&self) -> bool {
        !self.over.is_cancelled()
    }

    pub fn state(&self) -> &'static str {
        match (self.is_active(), &self.last_result) {
            (true, _) => "active",
            (false, Some(_)) if !self.cancelled => "ended",
            (false, _) => "cancelled",
        }
    }

    fn describe(&self) -> String {
        format!("{} ({}): {}", self.id, self.state(), self.label)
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

    pub fn all(&self) -> Vec<Job> {
        self.0.lock().jobs.clone()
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
