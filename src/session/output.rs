//! Tool output that is too big for the model, kept in files that it can read on in.

use std::path::PathBuf;
use std::sync::Arc;

use super::Session;
use crate::config::{Config, settings};
use crate::{sys, text};

/// Where big tool output is kept. It may not exist yet.
pub fn output_dir(config: &Config) -> PathBuf {
    config.dir().join("tool-output")
}

/// A fresh name in `output_dir`. The file goes when its session is deleted, or after a week.
pub fn output_path(session: &Session) -> PathBuf {
    output_dir(&session.config()).join(format!("{}.{:08x}.txt", session.id, fastrand::u32(..)))
}

/// Moves a tool result that is too big for the model to a file, leaving its ends and a way on.
pub async fn fit_result(session: &Arc<Session>, text: String) -> String {
    const PREVIEW: usize = 6_000;
    let limit = session.config().get(&settings::RESULT_LIMIT);
    if limit == 0 || text.len() <= limit {
        return text;
    }
    let path = output_path(session);
    sys::blocking(move || {
        let (preview, lines) = (PREVIEW.min(limit), text.lines().count());
        let next = text::head(&text, preview - preview / 3).lines().count();
        let way_on = match sys::fs::write_private(&path, text.as_bytes()) {
            Ok(()) => format!(
                "All {lines} lines are in {} (read_file with start={next}, or search_files)",
                path.display()
            ),
            Err(error) => format!("The rest could not be kept ({error}); ask for less"),
        };
        format!("{}\n[{way_on}]", text::ends(&text, preview))
    })
    .await
}
