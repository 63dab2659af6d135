//! Gives a turn's tools the editor's files, terminals and forms.

use std::path::Path;

use agent_client_protocol_schema::v1::{ReadTextFileRequest, SessionId, WriteTextFileRequest};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use layers::schema::ClientCapabilities;
use layers::{Answer, Permissions};
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::terminal::{EDITOR_TIMEOUT, Terminals};
use crate::turn::{Editor, Launch, Terminal, Unavailable};

/// The editor of whichever client drives the session, for one turn. A fault is remembered, so that
/// it costs the turn one wait or one call.
pub struct ClientEditor {
    permissions: Permissions,
    /// A file request that times out leaves a future here. Until that is ready, the editor is not
    /// asked about files.
    overdue: Mutex<Option<BoxFuture<'static, ()>>>,
    terminals: Terminals,
}

/// What becomes of a file request that the editor has not answered in time.
enum IfOverdue {
    /// It stays open, and its answer shows that the editor is back.
    KeepWaiting,
    /// It is withdrawn, and the editor is not asked again in this turn.
    Withdraw,
}

impl ClientEditor {
    pub fn new(permissions: Permissions) -> Self {
        Self { permissions, overdue: Mutex::default(), terminals: Terminals::default() }
    }

    fn capabilities(&self) -> ClientCapabilities {
        self.permissions.link().peer().capabilities()
    }

    fn session_id(&self) -> SessionId {
        SessionId::new(self.permissions.link().session_id().clone())
    }

    fn is_overdue(&self) -> bool {
        let mut overdue = self.overdue.lock();
        let has_answered = overdue.as_mut().is_some_and(|answer| answer.now_or_never().is_some());
        if has_answered {
            *overdue = None;
        }
        overdue.is_some()
    }

    async fn file_request<R: DeserializeOwned + Send + 'static>(
        &self,
        method: &'static str,
        params: impl Serialize + Send + 'static,
        if_overdue: IfOverdue,
    ) -> Result<R, Unavailable> {
        if self.is_overdue() {
            return Err(Unavailable::Silent);
        }
        let link = self.permissions.link().clone();
        let mut request = async move { link.request(method, params).await }.boxed();
        if let Ok(response) = timeout(EDITOR_TIMEOUT, &mut request).await {
            return response.map_err(|error| Unavailable::Failed(error.to_string()));
        }
        tracing::warn!(method, "the editor did not answer; using the disk");
        *self.overdue.lock() = Some(match if_overdue {
            IfOverdue::KeepWaiting => request.map(drop).boxed(),
            IfOverdue::Withdraw => std::future::pending().boxed(),
        });
        Err(Unavailable::Silent)
    }
}

fn require(is_offered: bool) -> Result<(), Unavailable> {
    if is_offered { Ok(()) } else { Err(Unavailable::NotOffered) }
}

/// JSON cannot carry a path that is not Unicode.
fn can_be_sent(path: &Path) -> bool {
    path.to_str().is_some()
}

#[async_trait]
impl Editor for ClientEditor {
    fn has_buffers(&self) -> bool {
        self.capabilities().read_text_file
    }

    async fn read(&self, path: &Path) -> Result<String, Unavailable> {
        #[derive(Deserialize)]
        struct Response {
            content: String,
        }

        require(self.has_buffers() && can_be_sent(path))?;
        let request = ReadTextFileRequest::new(self.session_id(), path);
        let Response { content } =
            self.file_request("fs/read_text_file", request, IfOverdue::KeepWaiting).await?;
        Ok(content)
    }

    async fn write(&self, path: &Path, text: &str) -> Result<(), Unavailable> {
        require(self.capabilities().write_text_file && can_be_sent(path))?;
        let request = WriteTextFileRequest::new(self.session_id(), path, text);
        // A late write could land on top of a later edit.
        let IgnoredAny =
            self.file_request("fs/write_text_file", request, IfOverdue::Withdraw).await?;
        Ok(())
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Terminal>, Unavailable> {
        require(self.capabilities().terminal)?;
        self.terminals.start(self.permissions.link(), launch).await
    }

    async fn settle(&self) {
        self.terminals.settle().await;
    }

    async fn ask(
        &self,
        call_id: &str,
        message: &str,
        form: Value,
    ) -> Result<Option<Map<String, Value>>, Unavailable> {
        require(self.capabilities().forms)?;
        match self.permissions.fill_form(Some(call_id), message, form).await {
            Ok(filled) => Ok(Some(filled)),
            Err(Answer::Rejected { .. }) => Ok(None),
            Err(Answer::Unanswered) => Err(Unavailable::Silent),
            Err(Answer::Unsupported) => Err(Unavailable::NotOffered),
            Err(Answer::Failed(cause)) => Err(Unavailable::Failed(cause)),
            Err(_) => Err(Unavailable::Failed("the form was dismissed".into())),
        }
    }

    async fn show_page(&self, message: &str, url: &str) -> Result<(), Unavailable> {
        match self.permissions.show_page(message, url).await {
            Answer::Unanswered => Err(Unavailable::Silent),
            Answer::Unsupported => Err(Unavailable::NotOffered),
            Answer::Failed(cause) => Err(Unavailable::Failed(cause)),
            _ => Ok(()),
        }
    }
}
