//! What an editor can do for a tool.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::{Map, Value};

/// The editor's buffers, terminals and forms. By default it offers none. Paths are as the editor
/// knows them, and only `ask`, `show_page` and `wait` take long.
#[async_trait]
pub trait Editor: Send + Sync {
    fn has_buffers(&self) -> bool {
        false
    }

    /// A file's text, with unsaved changes.
    async fn read(&self, _path: &Path) -> Result<String, Unavailable> {
        Err(Unavailable::NotOffered)
    }

    async fn write(&self, _path: &Path, _text: &str) -> Result<(), Unavailable> {
        Err(Unavailable::NotOffered)
    }

    /// `NotOffered` means that nothing was started; after any other error nobody knows.
    async fn start(&self, _launch: &Launch) -> Result<Box<dyn Terminal>, Unavailable> {
        Err(Unavailable::NotOffered)
    }

    /// At the end of a turn: waits briefly for terminals that were still being started, so that
    /// they are ended within it.
    async fn settle(&self) {}

    /// Shows a form, given as a JSON Schema. `None` if the user declines it.
    async fn ask(
        &self,
        _call_id: &str,
        _message: &str,
        _form: Value,
    ) -> Result<Option<Map<String, Value>>, Unavailable> {
        Err(Unavailable::NotOffered)
    }

    /// Offers the user a web page. Race it against what the page brings about, since it succeeds
    /// only when the user declines to go there.
    async fn show_page(&self, _message: &str, _url: &str) -> Result<(), Unavailable> {
        Err(Unavailable::NotOffered)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("the editor does not offer it")]
    NotOffered,
    #[error("it did not answer")]
    Silent,
    #[error("{0}")]
    Failed(String),
}

pub struct Launch {
    pub program: String,
    pub arguments: Vec<String>,
    /// Laid over the environment.
    pub variables: Vec<(String, String)>,
    pub dir: PathBuf,
}

/// A command in the editor's terminal. Dropping this ends the command.
#[async_trait]
pub trait Terminal: Send + Sync {
    fn id(&self) -> &str;
    /// Ready when the command has ended, with its exit code.
    async fn wait(&self) -> Result<i32, Unavailable>;
    async fn screen(&self) -> Result<Screen, Unavailable>;
}

pub struct Screen {
    pub text: String,
    /// Part of the output is gone.
    pub truncated: bool,
    pub exit_code: Option<i32>,
}
