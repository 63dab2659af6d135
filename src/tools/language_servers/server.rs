//! A running language server, and the documents that it has been shown.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::connection::{Connection, Stopped};
use super::language::Language;
use super::protocol::{self, Diagnostic, PublishedDiagnostics};
use crate::config::settings;
use crate::session::Session;
use crate::sys;

/// Past this many open documents, the one that was shown longest ago is closed.
const MAX_OPEN: usize = 40;
/// A document's further diagnostics are dropped.
const MAX_DIAGNOSTICS: usize = 1000;
/// Servers publish in stages, so diagnostics count once they have stood for this long.
const SETTLING_TIME: Duration = Duration::from_millis(250);

pub struct Server {
    /// The name of its program.
    pub name: String,
    language: &'static Language,
    connection: Arc<Connection>,
    documents: Arc<Documents>,
    /// It becomes true when the server has answered `initialize`.
    is_ready: watch::Receiver<bool>,
    /// Each use signals this, which puts off the end for idleness.
    used: Arc<Notify>,
    lag_was_told: AtomicBool,
    failure_was_told: AtomicBool,
}

type Documents = Mutex<HashMap<PathBuf, OpenDocument>>;

struct OpenDocument {
    version: u32,
    text: Arc<str>,
    shown_at: Instant,
    /// When the file had last been written, as of `shown_at`.
    modified: Option<SystemTime>,
    /// The latest that the server has published, for whichever version.
    diagnostics: watch::Sender<Option<Vec<Diagnostic>>>,
}

impl Server {
    /// Starts the server in the background. It ends when it is idle, or when the session is closed.
    pub(super) fn start(
        name: String,
        language: &'static Language,
        command: Command,
        session: &Session,
    ) -> Self {
        let documents = Arc::<Documents>::default();
        let publish_to = documents.clone();
        let connection =
            Connection::open(&name, command, move |published| record(&publish_to, published));
        let (ready, is_ready) = watch::channel(false);
        let used = Arc::<Notify>::default();

        let life = live(
            connection.clone(),
            initialize_params(&session.workspace().roots),
            ready,
            used.clone(),
            session.config().get(&settings::LSP_IDLE),
        );
        let closed = session.closed.clone();
        let ending = connection.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = life => {}
                () = closed.cancelled() => {}
                _ = ending.until_stopped() => {}
            }
            ending.stop(Stopped::Ended);
        });
        Self {
            name,
            language,
            connection,
            documents,
            is_ready,
            used,
            lag_was_told: AtomicBool::new(false),
            failure_was_told: AtomicBool::new(false),
        }
    }

    pub fn stopped(&self) -> Option<Stopped> {
        self.connection.stopped()
    }

    pub(super) fn end(&self) {
        self.connection.stop(Stopped::Ended);
    }

    pub fn is_lagging(&self) -> bool {
        self.connection.is_lagging.load(Ordering::Relaxed)
    }

    /// Notes that somebody has given up waiting. It gives true the first time that this was because
    /// a request is unanswered, and not because the server had nothing new to say.
    pub fn note_lag(&self) -> bool {
        if !self.connection.is_busy() {
            return false;
        }
        self.connection.is_lagging.store(true, Ordering::Relaxed);
        !self.lag_was_told.swap(true, Ordering::Relaxed)
    }

    /// Gives true to the first caller after a failure, who then tells of it.
    pub fn claim_failure(&self) -> bool {
        matches!(self.stopped(), Some(Stopped::Failed { .. }))
            && !self.failure_was_told.swap(true, Ordering::Relaxed)
    }

    /// Has the server take `text` for the file's content, and gives its diagnostics from then on.
    pub async fn show(&self, path: &Path, text: &Arc<str>) -> Result<Feed, Stopped> {
        self.used.notify_one();
        let mut is_ready = self.is_ready.clone();
        if is_ready.wait_for(|is_ready| *is_ready).await.is_err() {
            return Err(self.connection.until_stopped().await);
        }
        self.refresh_others(path).await;
        let file = path.to_owned();
        let modified = sys::blocking(move || modified(&file)).await;
        Ok(Feed {
            connection: self.connection.clone(),
            diagnostics: self.send_text(path, text, modified),
        })
    }

    /// Waits until the server has read all that it was sent, which also shows that it does not hang.
    pub async fn catch_up(&self, path: &Path) -> Result<(), Stopped> {
        let params = json!({"textDocument": {"uri": uri(path)}});
        self.connection.request("textDocument/documentSymbol", &params).await.map(drop)
    }

    /// Asks about a file that has been shown. It gives `None` if the server knows nothing.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &Path,
        mut params: Value,
    ) -> Result<Option<T>, String> {
        params["textDocument"] = json!({"uri": uri(path)});
        let response = self.connection.request(method, &params).await;
        let result = response.map_err(|stopped| stopped.to_string())?;
        let result =
            result.map_err(|message| format!("{} cannot answer that: {message}", self.name))?;
        serde_json::from_value(result)
            .map_err(|error| format!("{} gave a faulty answer: {error}.", self.name))
    }

    /// A server does not look at the disk for an open document, so one that a command or the user
    /// has changed is closed.
    async fn refresh_others(&self, except: &Path) {
        let known = |(path, document): (&PathBuf, &OpenDocument)| (path.clone(), document.modified);
        let mut open: Vec<_> = self.documents.lock().iter().map(known).collect();
        open.retain(|(path, _)| path != except);
        let changed = sys::blocking(move || {
            open.retain(|(path, when)| modified(path) != *when);
            open
        });
        for (path, _) in changed.await {
            self.close(&mut self.documents.lock(), &path);
        }
    }

    fn send_text(
        &self,
        path: &Path,
        text: &Arc<str>,
        modified: Option<SystemTime>,
    ) -> watch::Receiver<Option<Vec<Diagnostic>>> {
        let mut documents = self.documents.lock();
        let uri = uri(path);
        if let Some(document) = documents.get_mut(path) {
            let mut diagnostics = document.diagnostics.subscribe();
            document.shown_at = Instant::now();
            document.modified = modified;
            if document.text == *text {
                // The server will say nothing new, so what it said last is the answer.
                diagnostics.mark_changed();
                return diagnostics;
            }
            document.version += 1;
            document.text = text.clone();
            let changed = json!({"uri": uri, "version": document.version});
            let params = json!({"textDocument": changed, "contentChanges": [{"text": text}]});
            self.connection.notify("textDocument/didChange", &params);
            return diagnostics;
        }
        let oldest = documents.iter().min_by_key(|(_, document)| document.shown_at);
        if documents.len() >= MAX_OPEN
            && let Some(oldest) = oldest.map(|(path, _)| path.clone())
        {
            self.close(&mut documents, &oldest);
        }
        let opened = json!({"uri": uri, "languageId": self.language.id_of(path), "version": 1, "text": text});
        self.connection.notify("textDocument/didOpen", &json!({"textDocument": opened}));
        let (diagnostics, receiver) = watch::channel(None);
        let document = OpenDocument {
            version: 1,
            text: text.clone(),
            shown_at: Instant::now(),
            modified,
            diagnostics,
        };
        documents.insert(path.to_owned(), document);
        receiver
    }

    fn close(&self, documents: &mut HashMap<PathBuf, OpenDocument>, path: &Path) {
        if documents.remove(path).is_some() {
            self.connection
                .notify("textDocument/didClose", &json!({"textDocument": {"uri": uri(path)}}));
        }
    }
}

/// The diagnostics that a server publishes for one document.
pub struct Feed {
    connection: Arc<Connection>,
    diagnostics: watch::Receiver<Option<Vec<Diagnostic>>>,
}

impl Feed {
    /// Gives the next diagnostics once they have settled, or `None` if none come by the deadline.
    pub async fn next(&mut self, deadline: Instant) -> Result<Option<Vec<Diagnostic>>, Stopped> {
        let diagnostics = &mut self.diagnostics;
        let settled = async {
            diagnostics.changed().await.ok()?;
            diagnostics.wait_for(Option::is_some).await.ok()?;
            while let Ok(Ok(())) = timeout(SETTLING_TIME, diagnostics.changed()).await {}
            diagnostics.borrow_and_update().clone()
        };
        tokio::select! {
            reason = self.connection.until_stopped() => Err(reason),
            settled = timeout_at(deadline, settled) => Ok(settled.ok().flatten()),
        }
    }

    /// Gives what the server published last, which still holds if it has stayed silent since.
    pub fn latest(&self) -> Option<Vec<Diagnostic>> {
        self.diagnostics.borrow().clone()
    }
}

/// Initializes a server, and returns when it has not been used for the time `idle`.
async fn live(
    connection: Arc<Connection>,
    params: Value,
    ready: watch::Sender<bool>,
    used: Arc<Notify>,
    idle: Duration,
) {
    match connection.request("initialize", &params).await {
        Ok(Ok(_)) => connection.notify("initialized", &json!({})),
        Ok(Err(message)) => return drop(connection.fail(crate::text::head(&message, 500))),
        Err(_) => return,
    }
    ready.send_replace(true);
    while timeout(idle, used.notified()).await.is_ok() {}
}

fn initialize_params(roots: &[PathBuf]) -> Value {
    let folder = |root: &PathBuf| json!({"uri": uri(root), "name": root.file_name().unwrap_or_default().to_string_lossy()});
    json!({
        // In a sandbox our own id means nothing, and the server ends with us anyway.
        "processId": null,
        "clientInfo": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")},
        "rootUri": roots.first().map(|root| uri(root)),
        "workspaceFolders": roots.iter().map(folder).collect::<Vec<_>>(),
        // TypeScript's server would otherwise download type definitions.
        "initializationOptions": {"disableAutomaticTypingAcquisition": true},
        "capabilities": {"textDocument": {
            "publishDiagnostics": {"versionSupport": true},
            "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
            "hover": {"contentFormat": ["plaintext", "markdown"]},
        }},
    })
}

fn record(documents: &Documents, mut published: PublishedDiagnostics) {
    let documents = documents.lock();
    let Some(document) = protocol::path_of(&published.uri).and_then(|path| documents.get(&path))
    else {
        return;
    };
    if published.version.is_none_or(|version| version == document.version) {
        published.diagnostics.truncate(MAX_DIAGNOSTICS);
        document.diagnostics.send_replace(Some(published.diagnostics));
    }
}

fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// Gives the time of the file's last change. This blocks.
fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
