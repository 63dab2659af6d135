//! A set of servers that follows a list of entries.

use std::sync::Arc;

use parking_lot::Mutex;

use super::entry::Entry;
use super::server::{Host, Server};

#[derive(Default)]
pub struct Pool(Mutex<Vec<Arc<Server>>>);

impl Pool {
    pub fn servers(&self) -> Vec<Arc<Server>> {
        self.0.lock().clone()
    }

    /// Starts new entries, restarts changed ones and retires the missing. The rest run on.
    pub fn apply(&self, entries: Vec<Entry>, host: &Host) {
        let mut servers = self.0.lock();
        let mut old = std::mem::take(&mut *servers);
        for entry in entries {
            let previous = old.extract_if(.., |server| server.entry.name == entry.name).next();
            servers.push(match previous {
                Some(server) if server.entry == entry => server,
                previous => {
                    let wanted = entry.enabled;
                    Server::new(entry, previous.as_deref(), wanted, host)
                }
            });
        }
        old.iter().for_each(|server| server.retire());
    }

    /// Starts a server afresh, or stops it, until its entry changes.
    pub fn switch(&self, name: &str, on: bool, host: &Host) -> Option<Arc<Server>> {
        let mut servers = self.0.lock();
        let server = servers.iter_mut().find(|server| server.entry.name == name)?;
        *server = Server::new(server.entry.clone(), Some(server), on, host);
        Some(server.clone())
    }
}
