//! One session's sandbox: what its commands share, and how one of them is started.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::backend::Backend;
use super::caches::Caches;
use super::layout::{Access, Layout};
use super::namespaces::Namespaces;
use super::{bubblewrap, landlock, seatbelt};
use crate::config::Config;
use crate::sys::fs::Scratch;

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";

pub struct Sandbox {
    pub backend: Backend,
    /// Only bubblewrap has these.
    namespaces: Option<Namespaces>,
    caches: Caches,
    proxy_port: u16,
    scratch: Scratch,
}

impl Sandbox {
    /// Also returns the listener on which its commands expect the proxy. This blocks.
    pub fn open(
        backend: Backend,
        config: &Config,
        roots: &[PathBuf],
    ) -> io::Result<(Self, TcpListener)> {
        let scratch = Scratch::create("sandbox")?;
        scratch.folder("tmp")?;
        let (namespaces, caches, listener) = if let Backend::Bubblewrap(program) = &backend {
            let share = |can_layer| {
                let caches = Caches::plan(config, roots, &scratch, can_layer)?;
                let mut bwrap =
                    bubblewrap::for_shared_namespaces(program, &caches.layered, &scratch)?;
                bwrap.env_clear().envs(config.child_environment()).current_dir("/");
                let (namespaces, listener) = Namespaces::create(bwrap)?;
                io::Result::Ok((Some(namespaces), caches, listener))
            };
            // Overlays need bubblewrap 0.11, and a file system that allows them.
            share(true).or_else(|_| share(false))?
        } else {
            let caches = Caches::plan(config, roots, &scratch, false)?;
            (None, caches, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)
        };
        let proxy_port = listener.local_addr()?.port();
        Ok((Self { backend, namespaces, caches, proxy_port, scratch }, listener))
    }

    /// Makes the command that confines another in `dir`. That one is to follow as its arguments,
    /// and [`Self::variables`] are to be laid over its environment. This blocks.
    pub fn command(&self, layout: &Layout, dir: &Path) -> io::Result<Command> {
        let mut command = match &self.backend {
            Backend::Bubblewrap(program) => {
                let temporary = self.scratch.folder("tmp")?;
                let mut layout = layout.clone();
                layout.add(&temporary, Access::Writable);
                layout.add(self.scratch.folder("caches")?, Access::Writable);
                layout.add(self.scratch.folder("layers")?, Access::Hidden);
                for cache in &self.caches.layered {
                    layout.add(cache, Access::Writable);
                }
                bubblewrap::for_command(program, &layout, &temporary, dir)
            }
            // These reach the private folders through the system's temporary one. An entry of their
            // own would follow a link that a command had put in their place.
            Backend::Landlock => landlock::for_command(layout, self.proxy_port),
            Backend::Seatbelt => seatbelt::for_command(layout, self.proxy_port),
        };
        if let Some(namespaces) = &self.namespaces {
            namespaces.enter(&mut command);
        }
        command.current_dir(dir);
        Ok(command)
    }

    /// Lists the variables that lead programs to the proxy and to the private folders.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = self.caches.variables.clone();
        let proxy = format!("http://127.0.0.1:{}", self.proxy_port);
        variables.extend(PROXY_VARIABLES.map(|name| (name, proxy.clone().into())));
        variables.push(("NODE_USE_ENV_PROXY", "1".into()));
        // Each look for an update would raise a dialog for a host that the build does not need.
        variables.push(("npm_config_update_notifier", "false".into()));
        variables.push(("PIP_DISABLE_PIP_VERSION_CHECK", "1".into()));
        // Without a loopback of its own, a command can reach the machine's only through the proxy.
        let direct = if self.backend.has_namespaces() { OWN_LOOPBACK } else { "" };
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, direct.into())));
        if !self.backend.has_namespaces() {
            variables.push(("TMPDIR", self.scratch.path().join("tmp").into()));
        }
        variables
    }
}
