//! Which paths matter, told from their spelling alone. The user's home is spelled `~`.

/// Under the home directory: files and directories that hold keys, tokens or passwords.
const CREDENTIALS: &[&str] = &[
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
    "library/keychains",
];
const SYSTEM_CREDENTIALS: &[&str] =
    &["/etc/shadow", "/etc/gshadow", "/etc/master.passwd", "/etc/sudoers", "/etc/ssl/private"];
const KEY_NAMES: &[&str] =
    &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".git-credentials"];
const KEY_EXTENSIONS: &[&str] = &["pem", "key", "p12", "pfx", "jks", "keystore"];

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
/// Under the home directory: what runs at each login or in each shell.
const START_UP: &[&str] = &[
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
    "library/launchagents",
];

/// Names that, anywhere in a path, decide what the agent may do or what runs unasked.
const GUARDED: &[&str] =
    &["coder_policy.json", "mcp_servers.json", ".mcp.json", ".git", ".husky", ".githooks"];

/// `path` as seen from `base`. Both may be relative.
pub fn join(base: &str, path: &str) -> String {
    if base.is_empty() || path.starts_with(['/', '~']) {
        path.to_owned()
    } else {
        format!("{base}/{path}")
    }
}

/// `path` in lower case without `.` and `..`, and with any user's home as `~`.
fn plain(path: &str) -> String {
    let lower = path.to_lowercase();
    let mut parts = Vec::new();
    for part in lower.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(&last)) if last != ".." => drop(parts.pop()),
            ("..", None) if path.starts_with('/') => {}
            _ => parts.push(part),
        }
    }
    match (path.starts_with('/'), parts.as_slice()) {
        (true, ["root", rest @ ..] | ["home" | "users", _, rest @ ..]) => {
            [&["~"], rest].concat().join("/")
        }
        (true, _) => format!("/{}", parts.join("/")),
        (false, _) => parts.join("/"),
    }
}

fn is_under(path: &str, directories: &[&str]) -> bool {
    let holds = |directory: &&str| {
        path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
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
    let path = plain(path);
    is_in_home(&path, CREDENTIALS)
        || is_under(path.strip_prefix("/private").unwrap_or(&path), SYSTEM_CREDENTIALS)
        || path.starts_with("/proc/") && path.ends_with("/environ")
}

/// Whether the content of `path` must not reach the model unasked.
pub fn is_secret(path: &str) -> bool {
    let plain = plain(path);
    let name = plain.rsplit('/').next().unwrap_or_default();
    let is_key = name
        .rsplit_once('.')
        .is_some_and(|(stem, end)| !stem.is_empty() && KEY_EXTENSIONS.contains(&end));
    let is_own = plain.starts_with("~/.chatcli/")
        && ["auth", "secret", "credential", "token", "mcp_servers"]
            .iter()
            .any(|word| name.contains(word));
    is_key
        || is_own
        || KEY_NAMES.contains(&name)
        || is_environment_file(name)
        || is_credential(path)
}

fn is_environment_file(name: &str) -> bool {
    let is_sample =
        ["example", "sample", "template", "dist", "defaults"].iter().any(|end| name.ends_with(end));
    name == ".env" || name.starts_with(".env.") && !is_sample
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
        || name == ".chatcli"
        || is_environment_file(name)
        || path.split('/').any(|part| GUARDED.contains(&part))
}
