//! Which directories a client may name for a session, under `--root`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use layers::{Error, error};

use crate::session::{Process, store};
use crate::sys;

/// The real paths inside which sessions may open. If there are none, they may open anywhere.
#[derive(Clone, Default)]
pub struct ServedRoots(Arc<[PathBuf]>);

impl ServedRoots {
    pub fn new(roots: &[PathBuf]) -> Self {
        Self(roots.into())
    }

    /// Says whether the directory is served, even if it is gone by now. This blocks.
    pub fn contains(&self, dir: &Path) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let real = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        self.0.iter().any(|root| real.starts_with(root))
    }

    /// Refuses a directory in which no session can work. This blocks.
    pub fn check_directory(&self, dir: &Path) -> Result<(), Error> {
        let fault = if !dir.is_absolute() || !dir.is_dir() {
            "is not the absolute path of a directory on the agent's machine"
        } else if !self.contains(dir) {
            "is outside the server's --root"
        } else {
            return Ok(());
        };
        Err(error::invalid_params(format_args!("{} {fault}", dir.display())))
    }

    /// Refuses a session that was saved with a directory that is not served.
    pub async fn check_saved_session(&self, process: &Arc<Process>, id: &str) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        let roots = self.clone();
        let process = process.clone();
        let id = id.to_owned();
        sys::blocking(move || match store::saved_cwd(&process, &id) {
            Some(cwd) if !roots.contains(&cwd) => {
                Err(error::invalid_params("that session is outside the server's --root"))
            }
            _ => Ok(()),
        })
        .await
    }
}
