//! A set of servers that follows a list of specs.

use std::sync::Arc;

use parking_lot::Mutex;

use super::server::{Server, ServerHost};
use super::spec::ServerSpec;

#[derive(Default)]
pub struct Pool(Mutex<Vec<Arc<Server>>>);

impl Pool {
    pub fn servers(&self) -> Vec<Arc<Server>> {
        self.0.lock().clone()
    }

    /// Starts new servers, restarts changed ones and retires the missing. The rest run on.
    pub fn apply(&self, specs: Vec<ServerSpec>, host: &ServerHost) {
        let mut servers = self.0.lock();
        let mut old = std::mem::take(&mut *servers);
        for spec in specs {
            let previous = old.extract_if(.., |server| server.spec.name == spec.name).next();
            servers.push(match previous {
                Some(server) if server.spec == spec => server,
                previous => {
                    let is_wanted = spec.enabled;
                    Server::new(spec, previous.as_deref(), is_wanted, host)
                }
            });
        }
        for server in old {
            server.retire();
        }
    }

    /// Starts a server afresh, or stops it. That holds until its entry changes.
    pub fn switch(&self, name: &str, on: bool, host: &ServerHost) -> Option<Arc<Server>> {
        let mut servers = self.0.lock();
        let server = servers.iter_mut().find(|server| server.spec.name == name)?;
        *server = Server::new(server.spec.clone(), Some(server), on, host);
        Some(server.clone())
    }
}
