//! The documents that a server has been shown, and which text each of its diagnostics is about.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::connection::Connection;
use super::disk::{FileChange, Source, Stamp};
use super::feed::Published;
use super::language::Language;
use super::protocol::{Diagnostic, uri};

/// Past this many open documents, the one that was shown longest ago is closed.
const MAX_OPEN: usize = 40;
/// A document's further diagnostics are dropped.
const MAX_DIAGNOSTICS: usize = 1000;

type Publisher = watch::Sender<Option<Vec<Diagnostic>>>;

pub(super) struct Documents {
    language: &'static Language,
    open: HashMap<PathBuf, OpenDocument>,
    /// All documents draw their versions from this, so one that is opened again repeats none.
    last_version: u32,
    /// Whether the server has ever said which version its diagnostics are about.
    gives_versions: bool,
    /// While the server has an earlier text of this file, the diagnostics of that text go here.
    trial: Option<(PathBuf, Publisher)>,
}

struct OpenDocument {
    source: Source,
    version: u32,
    shown_at: Instant,
    diagnostics: Publisher,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nothing has been published for this version.
    Asked,
    Answered,
    /// Another file has changed since this version was sent.
    Outdated,
}

impl Documents {
    pub fn new(language: &'static Language) -> Self {
        Self { language, open: HashMap::new(), last_version: 0, gives_versions: false, trial: None }
    }

    pub fn stamps(&self) -> Vec<(PathBuf, Stamp)> {
        self.open.iter().map(|(path, document)| (path.clone(), document.source.stamp)).collect()
    }

    pub fn version_of(&self, path: &Path) -> Option<u32> {
        self.open.get(path).map(|document| document.version)
    }

    /// Whether the document has been closed, or other files have changed, since it was last sent.
    pub fn is_outdated(&self, path: &Path) -> bool {
        self.open.get(path).is_none_or(|document| document.state == State::Outdated)
    }

    /// Has the server take this text for the file's content.
    pub fn show(&mut self, connection: &Connection, source: &Source) {
        let Some(document) = self.open.get_mut(&source.path) else {
            return self.open(connection, source);
        };
        let is_same = document.source.text == source.text;
        document.source = source.clone();
        document.shown_at = Instant::now();
        if !is_same {
            document.diagnostics = Publisher::default();
            self.outdate_all();
            self.ask_again(connection, &source.path);
        }
    }

    /// Gives the diagnostics of an open document. Those that still hold count as unseen.
    pub fn subscribe(&mut self, connection: &Connection, path: &Path) -> Option<Published> {
        let document = self.open.get(path)?;
        let mut published = document.diagnostics.subscribe();
        match document.state {
            State::Asked => {}
            State::Answered => published.mark_changed(),
            State::Outdated => self.ask_again(connection, path),
        }
        Some(published)
    }

    pub fn record(&mut self, path: &Path, version: Option<u32>, mut diagnostics: Vec<Diagnostic>) {
        self.gives_versions |= version.is_some();
        let Some(document) = self.open.get_mut(path) else { return };
        // A server that gives versions leaves them out for a document that it takes for closed.
        if version.map_or(self.gives_versions, |version| version != document.version) {
            return;
        }
        diagnostics.truncate(MAX_DIAGNOSTICS);
        match &self.trial {
            Some((tried, publisher)) if tried == path => {
                publisher.send_replace(Some(diagnostics));
            }
            // They may be due to the text on trial.
            Some(_) => {}
            None => {
                document.diagnostics.send_replace(Some(diagnostics));
                if document.state == State::Asked {
                    document.state = State::Answered;
                }
            }
        }
    }

    /// Gives the server an earlier text of a file until `end_trial`, unless the file has moved on.
    pub fn begin_trial(
        &mut self,
        connection: &Connection,
        current: &Source,
        earlier: &str,
    ) -> Option<Published> {
        self.open.get(&current.path).filter(|document| document.source.text == current.text)?;
        self.send_text(connection, &current.path, Some(earlier));
        let (publisher, published) = watch::channel(None);
        self.trial = Some((current.path.clone(), publisher));
        Some(published)
    }

    pub fn end_trial(&mut self, connection: &Connection) {
        let Some((tried, _)) = self.trial.take() else { return };
        self.send_text(connection, &tried, None);
        // What was published for the others meanwhile has been dropped, and more may be on its way.
        let mut awaited = Vec::new();
        for (path, document) in self.open.iter_mut().filter(|(path, _)| **path != tried) {
            document.state = State::Outdated;
            if document.diagnostics.receiver_count() > 0 {
                awaited.push(path.clone());
            }
        }
        for path in awaited {
            self.ask_again(connection, &path);
        }
    }

    /// Tells of files that have changed on disk. A server reads only those that are not open.
    pub fn announce(&mut self, connection: &Connection, changes: &[(PathBuf, FileChange)]) {
        if changes.is_empty() {
            return;
        }
        self.outdate_all();
        let event = |(path, change): &(PathBuf, FileChange)| json!({"uri": uri(path), "type": *change as u8});
        let events: Vec<_> = changes.iter().map(event).collect();
        connection.notify("workspace/didChangeWatchedFiles", &json!({"changes": events}));
    }

    pub fn close(&mut self, connection: &Connection, path: &Path) {
        if self.open.remove(path).is_some() {
            let params = json!({"textDocument": {"uri": uri(path)}});
            connection.notify("textDocument/didClose", &params);
        }
    }

    fn open(&mut self, connection: &Connection, source: &Source) {
        let oldest = self.open.iter().min_by_key(|(_, document)| document.shown_at);
        if self.open.len() >= MAX_OPEN
            && let Some(oldest) = oldest.map(|(path, _)| path.clone())
        {
            self.close(connection, &oldest);
        }
        self.last_version += 1;
        let opened = json!({
            "uri": uri(&source.path),
            "languageId": self.language.id_of(&source.path),
            "version": self.last_version,
            "text": source.text,
        });
        connection.notify("textDocument/didOpen", &json!({"textDocument": opened}));
        let document = OpenDocument {
            source: source.clone(),
            version: self.last_version,
            shown_at: Instant::now(),
            diagnostics: Publisher::default(),
            state: State::Asked,
        };
        self.open.insert(source.path.clone(), document);
    }

    fn outdate_all(&mut self) {
        self.open.values_mut().for_each(|document| document.state = State::Outdated);
    }

    /// A new version makes a server publish again, and tells that from what it published before.
    fn ask_again(&mut self, connection: &Connection, path: &Path) {
        self.send_text(connection, path, None);
        if let Some(document) = self.open.get_mut(path) {
            document.state = State::Asked;
        }
    }

    /// Sends a new version, with the document's own text unless another is given.
    fn send_text(&mut self, connection: &Connection, path: &Path, other: Option<&str>) {
        let Some(document) = self.open.get_mut(path) else { return };
        self.last_version += 1;
        document.version = self.last_version;
        let params = json!({
            "textDocument": {"uri": uri(path), "version": document.version},
            "contentChanges": [{"text": other.unwrap_or(&document.source.text)}],
        });
        connection.notify("textDocument/didChange", &params);
    }
}
