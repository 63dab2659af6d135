//! Answers `session/list`, a page at a time.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agent_client_protocol_schema::v1::{ListSessionsResponse, SessionInfo};
use layers::{Call, Error, Outcome, Reply, error};
use serde::Deserialize;

use super::agent::Agent;
use crate::session::store::{self, Listing};
use crate::sys;

const PAGE_SIZE: usize = 50;

#[derive(Deserialize)]
pub struct ListRequest {
    cwd: Option<PathBuf>,
    cursor: Option<String>,
}

pub async fn list(agent: Agent, _: Call, request: ListRequest) -> Outcome {
    if request.cwd.as_ref().is_some_and(|cwd| !cwd.is_absolute()) {
        return Err(error::invalid_params("the cwd to filter by must be an absolute path"));
    }
    let after = request.cursor.as_deref().map(parse_cursor).transpose()?;
    sys::blocking(move || Reply::json(read_page(&agent, request.cwd.as_deref(), after))).await
}

/// Lists the sessions in `wanted_cwd`, or all, that follow the position `after`. This blocks.
fn read_page(
    agent: &Agent,
    wanted_cwd: Option<&Path>,
    after: Option<(SystemTime, String)>,
) -> ListSessionsResponse {
    let real_wanted_cwd = wanted_cwd.and_then(|cwd| cwd.canonicalize().ok());
    let is_wanted_cwd = |cwd: &Path| {
        Some(cwd) == wanted_cwd
            || (real_wanted_cwd.is_some() && cwd.canonicalize().ok() == real_wanted_cwd)
    };
    let mut sessions = Vec::new();
    let mut last_listed: Option<Listing> = None;
    for saved in store::list(&agent.process, after) {
        let Some(id) = saved.session_id().filter(|_| !saved.empty) else { continue };
        // The protocol wants a directory even for the original's sessions, which record none.
        let cwd = saved.cwd.as_deref().unwrap_or(agent.process.config.home());
        let is_wanted = wanted_cwd.is_none() || saved.cwd.as_deref().is_some_and(is_wanted_cwd);
        if !is_wanted || !agent.roots.contains(cwd) {
            continue;
        }
        if sessions.len() == PAGE_SIZE {
            let cursor = last_listed.map(|last| format_cursor(last.updated, &last.name));
            return ListSessionsResponse::new(sessions).next_cursor(cursor);
        }
        let info = SessionInfo::new(id.to_owned(), &*cwd.to_string_lossy())
            .additional_directories(saved.additional.clone())
            .title(saved.title.clone())
            .updated_at(timestamp(saved.updated));
        sessions.push(info);
        last_listed = Some(saved);
    }
    ListSessionsResponse::new(sessions)
}

/// A cursor names the last session that was sent, so that saves between pages shift nothing.
fn format_cursor(updated: SystemTime, name: &str) -> String {
    format!("{} {name}", timestamp(updated))
}

fn parse_cursor(cursor: &str) -> Result<(SystemTime, String), Error> {
    let invalid = || error::invalid_params("invalid cursor; pass a nextCursor as it came");
    let (time, name) = cursor.split_once(' ').ok_or_else(invalid)?;
    let time: jiff::Timestamp = time.parse().map_err(|_| invalid())?;
    let updated = time.try_into().map_err(|_| invalid())?;
    Ok((updated, name.to_owned()))
}

fn timestamp(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).unwrap_or(jiff::Timestamp::MAX).to_string()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn a_cursor_keeps_its_time_to_the_nanosecond() {
        let updated = UNIX_EPOCH + Duration::new(1_800_000_000, 123_456_789);
        let position = parse_cursor(&format_cursor(updated, "mcp-a")).unwrap();
        assert_eq!(position, (updated, "mcp-a".to_owned()));
    }

    #[test]
    fn a_made_up_cursor_is_refused() {
        for cursor in ["", "mcp-a", "yesterday mcp-a"] {
            assert!(parse_cursor(cursor).is_err(), "{cursor}");
        }
    }
}
