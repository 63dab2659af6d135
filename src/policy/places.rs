//! Which paths matter, told from their spelling alone. The user's home is spelled `~`.

use crate::trust;

/// These files and directories of the home directory hold keys, tokens or passwords.
pub const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".gcloud",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".kube/config",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".docker/config.json",
    ".gem/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".vault-token",
    ".password-store",
    ".terraform.d/credentials.tfrc.json",
    ".local/share/keyrings",
    "Library/Keychains",
    ".config/git/credentials",
    ".config/hub",
    ".config/glab-cli",
    ".config/github-copilot",
    ".config/rclone",
    ".config/op",
    ".config/doctl",
    ".config/sops",
    ".config/containers/auth.json",
    ".config/pypoetry/auth.toml",
    ".config/composer/auth.json",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".pulumi/credentials.json",
    ".oci",
    ".fly/config.yml",
    ".s3cfg",
    ".boto",
    ".databrickscfg",
    ".mozilla",
    ".config/google-chrome",
    ".config/chromium",
    ".bash_history",
    ".zsh_history",
];
pub const SYSTEM_CREDENTIALS: &[&str] =
    &["/etc/shadow", "/etc/gshadow", "/etc/master.passwd", "/etc/sudoers", "/etc/ssl/private"];
/// A file of one of these names holds credentials, wherever it is.
const SECRET_NAMES: &[&str] = &[
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".htpasswd",
    ".vault-token",
    ".s3cfg",
    ".secrets",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "secrets.json",
    "credentials.json",
    "credentials.toml",
    "kubeconfig",
    "terraform.tfvars",
    "secrets.tfvars",
    "local.settings.json",
    "serviceaccountkey.json",
    "service-account.json",
    "service_account.json",
];
const SECRET_ENDINGS: &[&str] =
    &[".env", ".tfstate", ".tfstate.backup", ".auto.tfvars", ".kdbx", ".kubeconfig"];
const SECRET_STARTS: &[&str] = &[".env.", ".dev.vars"];
/// A name with one of these words shows what to fill in, and holds nothing.
const SAMPLE_WORDS: &[&str] = &["example", "sample", "template", "dist", "defaults"];
const KEY_EXTENSIONS: &[&str] = &["pem", "key", "p12", "pfx", "jks", "keystore", "ppk", "p8"];

const SYSTEM: &[&str] = &[
    "/etc",
    "/boot",
    "/sys",
    "/proc",
    "/dev",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/share",
    "/usr/include",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/var/lib",
    "/var/log",
    "/var/spool",
    "/system",
    "/library",
    "/private/etc",
];
/// These files and directories of the home directory run at each login or in each shell.
pub const START_UP: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".bash_history",
    ".zsh_history",
    ".gitconfig",
    ".config/git",
    ".config/fish",
    ".config/autostart",
    ".config/systemd",
    "Library/LaunchAgents",
];

/// These names, anywhere in a path, decide what the agent may do or what runs unasked.
const GUARDED: &[&str] =
    &["coder_policy.json", "mcp_servers.json", ".mcp.json", ".git", ".husky", ".githooks"];

/// Returns `path` as seen from `base`. Both may be relative.
pub fn join(base: &str, path: &str) -> String {
    if base.is_empty() || path.starts_with(['/', '~']) {
        path.to_owned()
    } else {
        format!("{base}/{path}")
    }
}

/// Returns `path` in lower case without `.` and `..`, and with any user's home as `~`.
fn plain(path: &str) -> String {
    let mut plain = without_dots(path.to_lowercase());
    let mut steps = plain.split('/');
    let home_bytes = match (steps.next(), steps.next(), steps.next()) {
        (Some(""), Some("root"), _) => "/root".len(),
        (Some(""), Some(homes @ ("home" | "users")), Some(user)) => homes.len() + user.len() + 2,
        _ => return plain,
    };
    plain.replace_range(..home_bytes, "~");
    plain
}

fn without_dots(path: String) -> String {
    let is_absolute = path.starts_with('/');
    // A search asks about each of its files, whose paths are resolved already.
    let bytes = path.as_bytes();
    let may_be_dots = |start: usize| matches!(bytes.get(start), None | Some(b'/' | b'.'));
    if is_absolute && !memchr::memchr_iter(b'/', bytes).any(|slash| may_be_dots(slash + 1)) {
        return path;
    }
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(&last)) if last != ".." => drop(parts.pop()),
            ("..", None) if is_absolute => {}
            _ => parts.push(part),
        }
    }
    if is_absolute { format!("/{}", parts.join("/")) } else { parts.join("/") }
}

fn is_under(path: &str, directories: &[&str]) -> bool {
    let holds = |directory: &&str| {
        path.split_at_checked(directory.len()).is_some_and(|(start, rest)| {
            matches!(rest.as_bytes(), [] | [b'/', ..]) && start.eq_ignore_ascii_case(directory)
        })
    };
    directories.iter().any(holds)
}

fn is_in_home(path: &str, entries: &[&str]) -> bool {
    path.strip_prefix("~/").is_some_and(|rest| is_under(rest, entries))
}

/// Whether `path` is no file but one of the command's own streams, or a source or sink of bytes.
pub fn is_stream(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| {
        matches!(
            name,
            "null" | "stdin" | "stdout" | "stderr" | "zero" | "random" | "urandom" | "tty"
        ) || name.strip_prefix("fd/").is_some_and(|number| number.parse::<u8>().is_ok())
    })
}

/// Whether `path` holds the credentials of the user or the system.
pub fn is_credential(path: &str) -> bool {
    is_plain_credential(&plain(path))
}

fn is_plain_credential(path: &str) -> bool {
    is_in_home(path, CREDENTIALS)
        || is_under(path.strip_prefix("/private").unwrap_or(path), SYSTEM_CREDENTIALS)
        || path.starts_with("/proc/") && path.ends_with("/environ")
}

/// Whether the content of `path` must not reach the model unasked.
pub fn is_secret(path: &str) -> bool {
    let plain = plain(path);
    let name = plain.rsplit('/').next().unwrap_or_default();
    let is_own = plain.starts_with("~/.chatcli/")
        && ["auth", "secret", "credential", "token", "mcp_servers"]
            .iter()
            .any(|word| name.contains(word));
    is_own || is_key_name(name) || is_credentials_name(name) || is_plain_credential(&plain)
}

/// Whether a file of this name, in lower case, is a key or a store of keys.
pub fn is_key_name(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(stem, end)| !stem.is_empty() && KEY_EXTENSIONS.contains(&end))
}

/// Whether a file of this name, in lower case, is one in which programs keep credentials.
pub fn is_credentials_name(name: &str) -> bool {
    let is_usual = SECRET_NAMES.contains(&name)
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || SECRET_STARTS.iter().any(|start| name.starts_with(start))
        || name.starts_with("client_secret") && name.ends_with(".json");
    is_usual && !is_sample(name)
}

fn is_sample(name: &str) -> bool {
    name.split(['.', '-', '_']).any(|word| SAMPLE_WORDS.contains(&word))
}

fn is_environment_file(name: &str) -> bool {
    name == ".env" || name.starts_with(".env.") && !is_sample(name)
}

/// Whether a change to `path` can break or take over the system or the user's account.
pub fn is_vital(path: &str) -> bool {
    let plain = plain(path);
    matches!(&*plain, "/" | "/*" | "/usr" | "/var" | "/home")
        || is_under(&plain, SYSTEM) && !is_under(&plain, &["/dev/shm"])
        || is_in_home(&plain, START_UP)
        || is_credential(path)
}

/// Whether `path` configures the agent, or is code that git runs by itself.
pub fn is_guarded(path: &str) -> bool {
    let path = plain(path);
    let name = path.rsplit('/').next().unwrap_or_default();
    is_under(&path, &["~/.chatcli"])
        || [".chatcli", ".claude"].contains(&name)
        || trust::covered_files().any(|file| path == file || path.ends_with(&format!("/{file}")))
        || is_environment_file(name)
        || path.split('/').any(|part| GUARDED.contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_told_however_it_is_spelt() {
        for path in ["~/.ssh/config", "/home/ann/x/../.AWS/a", "/Users/a/Library/Keychains/b"] {
            assert!(is_credential(path), "{path}");
        }
        assert!(!is_credential("~/.sshrc") && !is_credential("project/.ssh"));
    }

    #[test]
    fn a_plain_path_has_no_dots_and_no_users_name() {
        for (path, expected) in [
            ("/", "/"),
            ("", ""),
            ("/home", "/home"),
            ("/home/", "/home"),
            ("/Home/Ann", "~"),
            ("/root/a", "~/a"),
            ("/rooted/a", "/rooted/a"),
            ("//users/ann/./a//b/", "~/a/b"),
            ("/../a/../etc", "/etc"),
            ("../a/./b/..", "../a"),
            ("home/ann/a", "home/ann/a"),
        ] {
            assert_eq!(plain(path), expected, "{path}");
        }
    }

    #[test]
    fn the_usual_credential_files_are_secret_and_their_samples_are_not() {
        for path in
            ["a/.env.local", "prod.env", ".dev.vars", "a/secrets.toml", "x.tfstate", "a.PEM"]
        {
            assert!(is_secret(path), "{path}");
        }
        for path in [".env.example", "sample.env", "env.rs", "secrets.rs", "key", "main.tf"] {
            assert!(!is_secret(path), "{path}");
        }
    }

    #[test]
    fn what_decides_what_runs_is_vital_or_guarded() {
        assert!(is_vital("/etc/hosts") && is_vital("~/.zshrc") && !is_vital("/dev/shm/a"));
        assert!(
            is_guarded("a/.git/config") && is_guarded("~/.chatcli/x") && !is_guarded(".gitignore")
        );
    }
}
