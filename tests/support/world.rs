//! One test's machine: a temporary home and project, a cleared environment and a scripted model.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::link::Link;
use super::{Client, Listener, Model, Output, Process, Session, TOKEN, Wire, wire};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Pipes,
    SocketPair,
    Tcp,
    WebSocket,
}

/// Paths given to its methods are relative to the project, or start with `~/`, or are absolute.
#[derive(Clone)]
pub struct World {
    /// Holds `home`, `project` and `tmp`. The agent starts here, outside the project.
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub model: Model,
    env: Arc<Mutex<BTreeMap<String, OsString>>>,
    directory: Arc<TempDir>,
}

impl World {
    /// With the model behind `OPENAI`, on Chat Completions.
    pub fn new() -> Self {
        Self::with(&wire::Chat)
    }

    pub fn with(wire: &dyn Wire) -> Self {
        let world = Self::bare().env("LLM_MODEL", "scripted");
        world.use_wire(wire);
        world
    }

    /// With no provider configured.
    pub fn bare() -> Self {
        let directory = Arc::new(tempfile::Builder::new().prefix("chatcli-").tempdir().unwrap());
        let root = directory.path().canonicalize().unwrap();
        let [home, project, tmp] = ["home", "project", "tmp"].map(|name| root.join(name));
        for folder in [&home, &project, &tmp] {
            fs::create_dir(folder).unwrap();
        }
        Self {
            root,
            home: home.clone(),
            project,
            model: Model::start(),
            env: Arc::default(),
            directory,
        }
        .env("HOME", home)
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("SHELL", "/bin/sh")
        .env("TMPDIR", &tmp)
        // Without this, D-Bus would find the real user's keychain.
        .env("XDG_RUNTIME_DIR", &tmp)
        .env("INITIAL_BACKOFF", "5ms")
    }

    /// Configures this wire's provider, beside any other, and makes it the default.
    pub fn use_wire(&self, wire: &dyn Wire) {
        for (name, value) in wire.env(&self.model.url("")) {
            self.set_env(name, value);
        }
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.set_env(name, value);
        self
    }

    /// Applies to processes started from now on.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.env.lock().insert(name.into(), value.as_ref().into());
    }

    pub fn unset_env(&self, name: &str) {
        self.env.lock().remove(name);
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| self.project.join(path), |rest| self.home.join(rest))
    }

    /// `path` as the absolute string that appears in frames.
    pub fn abs(&self, path: impl AsRef<Path>) -> String {
        self.path(path).components().collect::<PathBuf>().display().to_string()
    }

    /// Writes a file and its parents.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn write_json(&self, path: impl AsRef<Path>, content: &Value) -> PathBuf {
        self.write(path, format!("{content:#}"))
    }

    pub fn write_executable(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(path, content);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    #[track_caller]
    pub fn bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(path);
        match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    #[track_caller]
    pub fn read_json(&self, path: impl AsRef<Path>) -> Value {
        serde_json::from_slice(&self.bytes(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// The permission bits, such as `0o600`.
    pub fn mode(&self, path: impl AsRef<Path>) -> u32 {
        self.path(path).metadata().unwrap().permissions().mode() & 0o777
    }

    /// Every file under a folder, sorted; none if it does not exist.
    pub fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries =
            ignore::WalkBuilder::new(self.path(folder)).standard_filters(false).build().flatten();
        let mut files: Vec<_> =
            entries.map(|entry| entry.into_path()).filter(|path| path.is_file()).collect();
        files.sort();
        files
    }

    /// Copies a file or a folder's contents from `tests/fixtures`: `copy_fixture("chatcli-home", "~/.chatcli")`.
    #[track_caller]
    pub fn copy_fixture(&self, name: &str, to: impl AsRef<Path>) {
        let (from, to) = (fixture(name), self.path(to));
        assert!(from.exists(), "no fixture {name}");
        for file in self.files(&from) {
            let target: PathBuf = to.join(file.strip_prefix(&from).unwrap()).components().collect();
            self.write(target, fs::read(file).unwrap());
        }
    }

    /// Any program, with this world's environment, in the project.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.lock().iter()).current_dir(&self.project);
        command
    }

    /// `$CHATCLI_BIN`, else the built binary. An example has none, and stands in for it itself.
    pub fn binary() -> PathBuf {
        let chosen = std::env::var_os("CHATCLI_BIN")
            .or(option_env!("CARGO_BIN_EXE_chatcli").map(Into::into));
        chosen.map_or_else(std::env::current_exe, std::path::absolute).unwrap()
    }

    /// `chatcli ARGS` in the project, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(Self::binary());
        command.args(args);
        command
    }

    /// Runs `chatcli ARGS` in the project to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.run_with_input(args, "")
    }

    #[track_caller]
    pub fn run_with_input(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Output {
        let output = Output::of(self.command(args), input);
        self.model.assert_no_faults();
        output
    }

    /// Runs a shell line in the project as the user would, and gives its output. Git has an identity.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        let mut command = self.program("sh");
        command.args(["-ec", line]);
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        Output::of(command, "").ok()
    }

    /// A new agent on pipes with a new session in the project.
    #[track_caller]
    pub fn session(&self) -> Session {
        self.agent().session()
    }

    /// A new agent on pipes, initialized by a client with no capabilities.
    #[track_caller]
    pub fn agent(&self) -> Client {
        self.agent_with(json!({}))
    }

    #[track_caller]
    pub fn agent_with(&self, client_capabilities: Value) -> Client {
        self.start(Transport::Pipes).initialized(client_capabilities)
    }

    /// A new agent to which nothing has been sent yet.
    #[track_caller]
    pub fn start(&self, transport: Transport) -> Client {
        let mut command = self.command(&["acp"]);
        command.current_dir(&self.root);
        let remote = |url| {
            let listener = self.listen(&["--listen", url]);
            listener.connect(&listener.urls[0])
        };
        match transport {
            Transport::Pipes => self.start_command(command),
            Transport::SocketPair => {
                let (link, process) = Link::socket_pair(command);
                Client::over(self, link, Arc::new(process))
            }
            Transport::Tcp => remote("tcp://127.0.0.1:0"),
            Transport::WebSocket => remote("ws://127.0.0.1:0"),
        }
    }

    /// A client on the pipes of any command, such as `world.command(&["acp", "--connect", url])`.
    #[track_caller]
    pub fn start_command(&self, command: Command) -> Client {
        let (link, process) = Link::pipes(command);
        Client::over(self, link, Arc::new(process))
    }

    /// Starts `chatcli acp ARGS` with `TOKEN`, and waits until each `--listen` address is bound.
    #[track_caller]
    pub fn listen(&self, args: &[&str]) -> Listener {
        let mut command = self.command(&["acp"]);
        command
            .args(args)
            .env("CHATCLI_ACP_TOKEN", TOKEN)
            .current_dir(&self.root)
            .stdin(Stdio::null());
        let process = Arc::new(Process::spawn(command));
        let urls = process
            .wait_stderr("listening on ", args.iter().filter(|&&arg| arg == "--listen").count());
        Listener { urls, process, world: self.clone() }
    }
}

/// The path of a file or folder in `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A path inside `$CHATCLI_TEST_TOOLS`, the folder into which `.ci/install` puts outside programs.
#[track_caller]
pub fn outside(path: &str) -> PathBuf {
    let folder =
        std::env::var_os("CHATCLI_TEST_TOOLS").expect("set CHATCLI_TEST_TOOLS: see .ci/install");
    let path = Path::new(&folder).join(path);
    assert!(path.exists(), "{} is missing: run .ci/install", path.display());
    path
}
