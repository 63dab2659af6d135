//! A session's scheduled commands and waits.

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::session::Session;
use crate::sys::Part;
use crate::text;

const MOST: usize = 256;

#[derive(Default)]
pub struct Jobs(Mutex<Table>);

impl Part for Jobs {
    type Scope = Session;
}

#[derive(Default)]
struct Table {
    issued: u64,
    jobs: Vec<Job>,
}

struct Job {
    id: String,
    label: String,
    /// Fired once the job is over, for whatever reason.
    over: CancellationToken,
    cancelled: bool,
    last: Option<String>,
}

impl Job {
    fn describe(&self) -> String {
        let state = match (self.over.is_cancelled(), &self.last) {
            (false, _) => "active",
            (true, Some(_)) if !self.cancelled => "ended",
            (true, _) => "cancelled",
        };
        format!("{} ({state}): {}", self.id, self.label)
    }
}

impl Jobs {
    /// The new job's id, and the token that ends it.
    pub fn add(
        &self,
        session: &Session,
        label: String,
    ) -> Result<(String, CancellationToken), String> {
        let mut table = self.0.lock();
        if table.jobs.len() >= MOST {
            let oldest = table.jobs.iter().position(|job| job.over.is_cancelled());
            table.jobs.remove(
                oldest.ok_or_else(|| format!("{MOST} jobs are active: cancel one first."))?,
            );
        }
        table.issued += 1;
        let (id, over) = (format!("job-{}", table.issued), session.closed.child_token());
        table.jobs.push(Job {
            id: id.clone(),
            label,
            over: over.clone(),
            cancelled: false,
            last: None,
        });
        Ok((id, over))
    }

    pub fn record(&self, id: &str, result: String) {
        _ = self.with(id, |job| job.last = Some(result));
    }

    pub fn list(&self) -> String {
        let lines: Vec<_> = self.0.lock().jobs.iter().map(Job::describe).collect();
        if lines.is_empty() { "No jobs.".to_owned() } else { lines.join("\n") }
    }

    pub fn query(&self, id: &str) -> Result<String, String> {
        self.with(id, |job| {
            format!("{}\n{}", job.describe(), job.last.as_deref().unwrap_or("No result."))
        })
    }

    pub fn cancel(&self, id: &str) -> Result<String, String> {
        self.with(id, |job| {
            job.cancelled |= !job.over.is_cancelled();
            job.over.cancel();
            job.describe()
        })
    }

    fn with<T>(&self, id: &str, change: impl FnOnce(&mut Job) -> T) -> Result<T, String> {
        let found = self.0.lock().jobs.iter_mut().find(|job| job.id == id).map(change);
        found.ok_or_else(|| {
            format!("There is no job `{}`: `list` shows them.", text::one_line(id, 40))
        })
    }
}
