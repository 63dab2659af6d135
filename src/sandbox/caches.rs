//! Lets builds use the user's package caches without changing them.
//!
//! Where it can, the sandbox lays a private layer over a cache. Elsewhere it points the tool at a
//! private folder. Either way, nothing that a confined command writes is later used outside.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use crate::config::Config;
use crate::sys::fs;
use crate::sys::fs::Scratch;

struct Cache {
    /// The variable by which the tool is told where its folder is.
    variable: &'static str,
    /// Where in the home directory that folder is otherwise. It is empty if it is in another cache.
    usual: &'static str,
    /// The part of the folder that is written to.
    written: &'static str,
    /// Whether the tool can build from it without writing, which beats starting with nothing.
    works_read_only: bool,
}

impl Cache {
    const fn new(variable: &'static str, usual: &'static str) -> Self {
        Self { variable, usual, written: "", works_read_only: false }
    }
}

const CACHES: &[Cache] = &[
    Cache::new("XDG_CACHE_HOME", ".cache"),
    Cache { works_read_only: true, ..Cache::new("CARGO_HOME", ".cargo") },
    Cache { written: "pkg", works_read_only: true, ..Cache::new("GOPATH", "go") },
    Cache { works_read_only: true, ..Cache::new("GOMODCACHE", "") },
    Cache::new("GOCACHE", ""),
    Cache::new("PIP_CACHE_DIR", ""),
    Cache::new("UV_CACHE_DIR", ""),
    Cache::new("npm_config_cache", ".npm"),
    Cache::new("YARN_GLOBAL_FOLDER", ".yarn/berry"),
    Cache::new("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    Cache::new("GRADLE_USER_HOME", ".gradle"),
    Cache { works_read_only: true, ..Cache::new("NUGET_PACKAGES", ".nuget/packages") },
];
/// No variable moves these folders of the home directory, so only a layer makes them writable.
const FIXED_CACHES: &[&str] = &[".m2/repository", ".ivy2", ".local/share/pnpm/store"];

#[derive(Default)]
pub struct Caches {
    /// The folders that get a private layer.
    pub layered: Vec<PathBuf>,
    /// The variables that point tools at private folders and files.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Caches {
    /// Decides for each cache. `can_layer` says whether the back end has overlays. This blocks.
    pub fn plan(
        config: &Config,
        roots: &[PathBuf],
        scratch: &Scratch,
        can_layer: bool,
    ) -> io::Result<Self> {
        let mut caches = Self::default();
        // A layer over a root would keep the command's work from the user.
        let fits_layer = |folder: &PathBuf| {
            can_layer
                && !scratch.path().starts_with(folder)
                && !roots.iter().any(|root| root.starts_with(folder) || folder.starts_with(root))
        };
        let private = scratch.folder("caches")?;
        for cache in CACHES {
            let named = config
                .child_var(cache.variable)
                .or_else(|| config.child_var(&cache.variable.to_uppercase()));
            let folder = match named {
                Some(named) => PathBuf::from(named),
                None if !cache.usual.is_empty() => config.home().join(cache.usual),
                // Only macOS keeps such a cache outside the folder of `XDG_CACHE_HOME`.
                None if cfg!(target_os = "macos") && !cache.works_read_only => PathBuf::new(),
                None => continue,
            };
            match folder.join(cache.written).canonicalize() {
                Ok(real) if roots.iter().any(|root| real.starts_with(root)) => {}
                Ok(real) if fits_layer(&real) => caches.layer(real),
                Ok(_) if cache.works_read_only => {}
                _ => caches.variables.push((cache.variable, private.join(cache.variable).into())),
            }
        }
        let fixed =
            FIXED_CACHES.iter().filter_map(|name| config.home().join(name).canonicalize().ok());
        fixed.filter(fits_layer).for_each(|folder| caches.layer(folder));

        // The user's `.npmrc` is hidden for its tokens, but it may also name their registry.
        if config
            .child_var("npm_config_userconfig")
            .or(config.child_var("NPM_CONFIG_USERCONFIG"))
            .is_none()
            && let Ok(settings) = fs::read_text(&config.home().join(".npmrc"), 1 << 20)
        {
            let copy = private.join("npmrc");
            std::fs::write(&copy, without_credentials(&settings))?;
            caches.variables.push(("npm_config_userconfig", copy.into()));
        }
        Ok(caches)
    }

    fn layer(&mut self, folder: PathBuf) {
        if !self.layered.iter().any(|earlier| folder.starts_with(earlier)) {
            self.layered.push(folder);
        }
    }
}

/// Keeps the settings of an `.npmrc` that are known to hold no secret.
fn without_credentials(settings: &str) -> String {
    let is_harmless = |line: &&str| {
        let Some((key, value)) = line.split_once('=') else { return false };
        let key = key.trim();
        let is_known = key.ends_with("registry")
            || matches!(
                key,
                "cafile" | "strict-ssl" | "ignore-scripts" | "legacy-peer-deps" | "save-exact"
            );
        is_known && !value.contains('@')
    };
    settings.lines().filter(is_harmless).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_npmrc_keeps_the_registry_and_no_token() {
        let settings =
            "registry=https://a.test/\n//a.test/:_authToken=x\n@b:registry=https://u:p@b.test/\n";
        assert_eq!(without_credentials(settings), "registry=https://a.test/\n");
    }
}
