//! A running language server, whose view of the project is kept in step with the disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{MutexGuard, Notify, RwLock, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::activity::Activity;
use super::connection::{Connection, Stopped};
use super::disk::{Look, Snapshot, Source, Stamp};
use super::documents::Documents;
use super::feed::{Feed, Published};
use super::language::Language;
use super::protocol::{self, Diagnostic, Notification, uri};
use super::{pyright, typescript};
use crate::config::settings;
use crate::session::Session;
use crate::sys;

/// A server is given this long to notice the new files that it was not shown.
const NOTICING_TIME: Duration = Duration::from_secs(5);
/// An earlier text is left with the server for this long at most, since questions wait meanwhile.
const TRIAL_TIME: Duration = Duration::from_secs(10);

pub struct Server {
    /// The name of its program.
    pub name: String,
    language: &'static Language,
    roots: Vec<PathBuf>,
    connection: Arc<Connection>,
    inbox: Arc<Inbox>,
    /// Whoever gives the server a text that is not the file's holds this alone.
    true_view: RwLock<()>,
    /// Whoever tells the server of the disk's changes holds this.
    disk: tokio::sync::Mutex<KnownDisk>,
    /// It becomes true when the server has answered `initialize`.
    is_ready: watch::Sender<bool>,
    /// Each use signals this, which puts off the end for idleness.
    used: Notify,
    failure_was_told: AtomicBool,
}

/// Where the server's notifications go.
struct Inbox {
    documents: Mutex<Documents>,
    activity: Arc<Activity>,
    /// Whether diagnostics are asked for, and those that the server publishes are ignored.
    pulls_diagnostics: AtomicBool,
}

impl Inbox {
    fn take(&self, notification: Notification) {
        match notification {
            Notification::Progress(progress) => self.activity.note_progress(&progress),
            Notification::Diagnostics(published) => {
                self.activity.note_diagnostics();
                if !self.pulls_diagnostics.load(Ordering::Relaxed)
                    && let Some(path) = protocol::path_of(&published.uri)
                {
                    self.documents.lock().record(&path, published.version, published.diagnostics);
                }
            }
        }
    }
}

/// The disk as the server knows it.
#[derive(Default)]
struct KnownDisk {
    /// There is none if the project is too large.
    snapshot: Option<Arc<Snapshot>>,
    /// When the last look at the disk began.
    looked_at: Option<Instant>,
    /// Until then the server may not have noticed all new files.
    noticing_until: Option<Instant>,
}

/// The server has an earlier text of a file until this is dropped.
struct Trial<'a>(&'a Server);

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.0.inbox.documents.lock().end_trial(&self.0.connection);
    }
}

impl Server {
    /// Starts the server in the background. It ends when it is idle, or when the session is closed.
    pub(super) fn start(
        name: String,
        language: &'static Language,
        command: Command,
        session: &Session,
    ) -> Arc<Self> {
        let inbox = Arc::new(Inbox {
            documents: Mutex::new(Documents::new(language)),
            activity: Arc::new(Activity::new()),
            pulls_diagnostics: AtomicBool::new(false),
        });
        let receiver = inbox.clone();
        let server = Arc::new(Self {
            connection: Connection::open(&name, command, move |said| receiver.take(said)),
            name,
            language,
            roots: session.workspace().roots.clone(),
            inbox,
            true_view: RwLock::default(),
            disk: tokio::sync::Mutex::default(),
            is_ready: watch::Sender::new(false),
            used: Notify::new(),
            failure_was_told: AtomicBool::new(false),
        });
        let idle = session.config().get(&settings::LSP_IDLE);
        let closed = session.closed.clone();
        let living = server.clone();
        sys::spawn(async move {
            tokio::select! {
                () = living.live(idle) => {}
                () = closed.cancelled() => {}
                _ = living.connection.until_stopped() => {}
            }
            living.end();
        });
        server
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

    /// Notes that somebody has given up waiting. It is a lag only if a request is unanswered, and
    /// not if the server had nothing new to say.
    pub fn note_lag(&self) {
        if self.connection.is_busy() {
            self.connection.is_lagging.store(true, Ordering::Relaxed);
        }
    }

    /// Gives true to the first caller after a failure, who then tells of it.
    pub fn claim_failure(&self) -> bool {
        matches!(self.stopped(), Some(Stopped::Failed { .. }))
            && !self.failure_was_told.swap(true, Ordering::Relaxed)
    }

    /// Gives the diagnostics of this text from now on, or `None` if the file has changed again.
    pub async fn diagnose(&self, source: &Source) -> Result<Option<Feed>, Stopped> {
        self.until_ready().await?;
        let _true_view = self.true_view.read().await;
        if !self.show(source, Instant::now()).await {
            return Ok(None);
        }
        let published = self.inbox.documents.lock().subscribe(&self.connection, &source.path);
        self.feed(&source.path, published).await
    }

    /// Gives the diagnostics that a file would have with an earlier text, if they come in time.
    pub async fn diagnose_earlier(
        &self,
        current: &Source,
        earlier: &str,
    ) -> Result<Option<Vec<Diagnostic>>, Stopped> {
        let _alone = self.true_view.write().await;
        let published = self.inbox.documents.lock().begin_trial(&self.connection, current, earlier);
        let _trial = Trial(self);
        let end = Instant::now() + TRIAL_TIME;
        match timeout_at(end, self.feed(&current.path, published)).await.unwrap_or(Ok(None))? {
            Some(mut feed) => feed.next(end).await,
            None => Ok(None),
        }
    }

    /// Whether files may have changed since the diagnostics of this text were last asked for. This
    /// is no use of the server, and does not keep it from ending.
    pub async fn is_outdated(&self, source: &Source, asked_at: Instant) -> bool {
        if self.stopped().is_some() {
            return true;
        }
        drop(self.catch_up(&source.path, asked_at).await);
        self.inbox.documents.lock().is_outdated(&source.path)
    }

    /// Gives the project's files in this language, as of the last use. It gives none if the project
    /// is too large.
    pub async fn source_files(&self) -> Vec<PathBuf> {
        let disk = self.disk.lock().await;
        let paths = disk.snapshot.iter().flat_map(|snapshot| snapshot.paths());
        paths.filter(|path| self.language.id_of(path).is_some()).cloned().collect()
    }

    /// Waits a bounded time for the server to know the whole project. If it may not, this gives a
    /// note that says so.
    pub async fn wait_for_project(
        &self,
        source: &Source,
        asked_at: Instant,
    ) -> Result<Option<String>, Stopped> {
        self.until_ready().await?;
        // Some servers load a project only when one of its files is opened.
        let true_view = self.true_view.read().await;
        self.show(source, asked_at).await;
        drop(true_view);
        let has_loaded = tokio::select! {
            reason = self.connection.until_stopped() => return Err(reason),
            has_loaded = self.inbox.activity.wait_for_load() => has_loaded,
        };
        let disk = self.disk.lock().await;
        let doubt = if !has_loaded || disk.noticing_until.is_some_and(|end| Instant::now() < end) {
            "may still be loading the project, so this may be partial. Ask again, or use search_files"
        } else if disk.snapshot.is_none() {
            "is not told of every changed file in a project this large. To be sure, use search_files"
        } else {
            return Ok(None);
        };
        Ok(Some(format!("[{} {doubt}.]", self.name)))
    }

    /// Asks about a file. It gives `None` if the server knows nothing.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        source: &Source,
        mut params: Value,
        asked_at: Instant,
    ) -> Result<Option<T>, String> {
        self.until_ready().await.map_err(|stopped| stopped.to_string())?;
        let _true_view = self.true_view.read().await;
        if !self.show(source, asked_at).await {
            return Err("The file has changed meanwhile. Ask again.".into());
        }
        params["textDocument"] = json!({"uri": uri(&source.path)});
        let response = self.connection.request(method, &params).await;
        let result = response.map_err(|stopped| stopped.to_string())?;
        let result =
            result.map_err(|message| format!("{} cannot answer that: {message}", self.name))?;
        serde_json::from_value(result)
            .map_err(|error| format!("{} gave a faulty answer: {error}.", self.name))
    }

    /// Initializes the server, and returns when it has not been used for the time `idle`.
    async fn live(&self, idle: Duration) {
        // This comes before the server reads anything, so that no later change is missed.
        let roots = self.roots.clone();
        let language = self.language;
        let snapshot = sys::blocking(move || Snapshot::take(&roots, language)).await;
        self.disk.lock().await.snapshot = snapshot.map(Arc::new);

        let connection = &self.connection;
        let initialized =
            match connection.request("initialize", &initialize_params(&self.roots)).await {
                Ok(Ok(initialized)) => initialized,
                Ok(Err(message)) => return drop(connection.fail(crate::text::head(&message, 500))),
                Err(_) => return,
            };
        self.inbox
            .pulls_diagnostics
            .store(typescript::can_be_asked(&initialized), Ordering::Relaxed);
        connection.notify("initialized", &json!({}));
        self.is_ready.send_replace(true);
        while timeout(idle, self.used.notified()).await.is_ok() {}
    }

    async fn until_ready(&self) -> Result<(), Stopped> {
        self.used.notify_one();
        let mut is_ready = self.is_ready.subscribe();
        let ready = async { is_ready.wait_for(|is_ready| *is_ready).await.is_ok() };
        tokio::select! {
            biased;
            reason = self.connection.until_stopped() => Err(reason),
            _ = ready => Ok(()),
        }
    }

    /// Brings the server up to date with the disk and with this text. It gives false if the text is
    /// itself out of date.
    async fn show(&self, source: &Source, asked_at: Instant) -> bool {
        let _disk = self.catch_up(&source.path, asked_at).await;
        let is_current = Stamp::read(&source.path).await == source.stamp;
        if is_current {
            self.inbox.documents.lock().show(&self.connection, source);
        }
        is_current
    }

    /// Looks at the disk, unless that has been done since `asked_at`. So the files of one patch share
    /// a look, as do the requests of one question.
    async fn catch_up(&self, shown: &Path, asked_at: Instant) -> MutexGuard<'_, KnownDisk> {
        let mut disk = self.disk.lock().await;
        if disk.looked_at.is_none_or(|looked_at| looked_at < asked_at) {
            self.follow_disk(&mut disk, shown).await;
        }
        disk
    }

    /// Tells the server of every change since the last look. The file `shown` is left open, since
    /// its new text is about to be sent.
    async fn follow_disk(&self, disk: &mut KnownDisk, shown: &Path) {
        let looked_at = Instant::now();
        let roots = self.roots.clone();
        let language = self.language;
        let known = disk.snapshot.clone();
        let open = self.inbox.documents.lock().stamps();
        let look = move || Look::take(&roots, language, known.as_deref(), open);
        let Look { snapshot, changes, stale, new_files, has_unread_files } =
            sys::blocking(look).await;

        let mut documents = self.inbox.documents.lock();
        for path in stale.iter().filter(|path| *path != shown) {
            documents.close(&self.connection, path);
        }
        documents.announce(&self.connection, &changes);
        for source in new_files.iter().filter(|source| source.path != shown) {
            documents.show(&self.connection, source);
        }
        disk.snapshot = snapshot.map(Arc::new);
        disk.looked_at = Some(looked_at);
        if has_unread_files {
            disk.noticing_until = Some(Instant::now() + NOTICING_TIME);
        }
    }

    /// Waits until the server has read all that it was sent, which also shows that it does not hang.
    async fn feed(
        &self,
        path: &Path,
        published: Option<Published>,
    ) -> Result<Option<Feed>, Stopped> {
        let Some(published) = published else { return Ok(None) };
        let asked_at = Instant::now();
        let version = self.inbox.documents.lock().version_of(path);
        let pulled = if pyright::is_named(&self.name) {
            pyright::diagnostics(&self.connection, path).await?
        } else if self.inbox.pulls_diagnostics.load(Ordering::Relaxed) {
            typescript::diagnostics(&self.connection, path).await?
        } else {
            let params = json!({"textDocument": {"uri": uri(path)}});
            _ = self.connection.request("textDocument/documentSymbol", &params).await?;
            None
        };
        let is_pulled = pulled.is_some();
        if let Some(diagnostics) = pulled {
            self.inbox.pulls_diagnostics.store(true, Ordering::Relaxed);
            self.inbox.documents.lock().record(path, version, diagnostics);
        }
        let connection = self.connection.clone();
        Ok(Some(Feed {
            connection,
            activity: self.inbox.activity.clone(),
            published,
            asked_at,
            is_pulled,
        }))
    }
}

fn initialize_params(roots: &[PathBuf]) -> Value {
    let folder = |root: &PathBuf| json!({"uri": uri(root), "name": root.file_name().unwrap_or_default().to_string_lossy()});
    json!({
        // In a sandbox our own id means nothing, and the server ends with us anyway.
        "processId": null,
        "clientInfo": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")},
        "rootUri": roots.first().map(|root| uri(root)),
        "workspaceFolders": roots.iter().map(folder).collect::<Vec<_>>(),
        // TypeScript's server would otherwise download type definitions, and answer from the one
        // file alone while it loads the project.
        "initializationOptions": {
            "disableAutomaticTypingAcquisition": true,
            "tsserver": {"useSyntaxServer": "never"},
        },
        "capabilities": {
            "textDocument": {
                "publishDiagnostics": {"versionSupport": true},
                "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                "hover": {"contentFormat": ["plaintext", "markdown"]},
            },
            "window": {"workDoneProgress": true},
        },
    })
}
