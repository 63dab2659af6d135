//! Every variable that is not a provider's own. `/config` and the manual list this table.

use std::marker::PhantomData;
use std::path::Path;

use super::approval_level::ApprovalLevel;
use super::kind::*;

/// A variable whose text is read as the kind `K`, so that it cannot be asked for as another.
pub struct Setting<K> {
    pub name: &'static str,
    /// The text that stands for an unset or unreadable value. It is empty if there is none.
    pub default: &'static str,
    kind: PhantomData<K>,
}

/// A setting as lists show it and as start-up checks it, whatever its kind.
pub struct Row {
    pub name: &'static str,
    pub default: &'static str,
    /// The section of `/config` that shows it.
    pub section: &'static str,
    pub about: &'static str,
    pub(super) check: Check,
}

impl Row {
    /// Whether this text can be read as the setting's value. If not, the default is in force.
    pub fn accepts(&self, text: &str) -> bool {
        (self.check)(text).is_ok()
    }
}

/// Says whether a text can be read. The error is what to write in its place.
pub(super) type Check = fn(&str) -> Result<(), String>;

pub(super) fn check<K: Kind>(text: &str) -> Result<(), String> {
    K::parse(text, Path::new("")).map(drop).ok_or_else(K::advice)
}

macro_rules! settings {
    ($($section:literal { $($id:ident: $name:literal = $default:literal, $kind:ty, $about:literal;)* })*) => {
        $($(
            #[doc = $about]
            pub const $id: Setting<$kind> = Setting { name: $name, default: $default, kind: PhantomData };
        )*)*
        pub const ALL: &[Row] = &[$($(
            Row { name: $id.name, default: $id.default, section: $section, about: $about, check: check::<$kind> },
        )*)*];
    };
}

choice_of_words! {
    /// The least important events that the log keeps.
    LogLevel { Debug = "debug", #[default] Info = "info", Warn = "warn", Error = "error", Trace = "trace", Off = "off", }
}

choice_of_words! {
    /// Which turns wait for each other.
    LockScope { #[default] Global = "global", Workspace = "workspace", Off = "off", }
}

choice_of_words! {
    /// Whether a replay comes before or after the response to `session/load`.
    ReplayOrder { #[default] Before = "before", After = "after", }
}

choice_of_words! {
    /// How much of the long-term memory goes with each request.
    MemoryMode { #[default] Index = "index", Full = "full", Off = "off", }
}

choice_of_words! {
    /// The search engine that the user has chosen. `Auto` tries each that is set up.
    SearchChoice { #[default] Auto = "auto", DuckDuckGo = "duckduckgo", Searxng = "searxng", Brave = "brave", }
}

choice_of_words! {
    /// How much a model thinks in a session whose effort is `auto`.
    DefaultThinking { #[default] Auto = "auto", Off = "off", Low = "low", Medium = "medium", High = "high", Max = "max", }
}

choice_of_words! {
    /// How much of a project's `.env` file counts. `Safe` is as much as the project is trusted with.
    ProjectEnv { #[default] Safe = "safe", All = "all", Off = "off", }
}

settings! {
    "general" {
        LOG_LEVEL: "LOG_LEVEL" = "info", LogLevel, "`debug`, `info`, `warn` or `error`";
        LOG_FILE: "LOG_FILE" = "~/.chatcli/app.log", Location, "Where the log goes";
        LOG_MAX_SIZE: "LOG_MAX_SIZE" = "100MB", Size, "Size at which the log is rotated; three old ones are kept";
        STATE_DIR: "CHATCLI_STATE_DIR" = "~/.chatcli", Location, "The folder that stands for `~/.chatcli`; only the environment can set it";
        DOTENV: "CHATCLI_DOTENV" = "", Option<Location>, "A `.env` file that is read before the others";
        PROJECT_ENV: "CHATCLI_PROJECT_ENV" = "safe", ProjectEnv, "How much of a project's `.env` counts: `safe` (as far as it is trusted), `all` or `off`";
    }
    "providers" {
        PROVIDER: "LLM_PROVIDER" = "", Text, "The provider; unset, the one that is configured";
        MODEL: "LLM_MODEL" = "", Text, "The default provider's model; it beats the provider's own variable";
        CONTEXT_WINDOW: "CHATCLI_CONTEXT_WINDOW" = "", Text, "The window in tokens; unset, what the provider or the catalog says";
        THINKING: "CHATCLI_THINKING" = "auto", DefaultThinking, "The effort until a thread chooses one: `auto`, `off`, `low`, `medium`, `high` or `max`";
        AUTH_DIR: "CHATCLI_AUTH_DIR" = "~/.chatcli", Location, "Where the files of logins are";
        KEYCHAIN_TIMEOUT: "CHATCLI_KEYCHAIN_TIMEOUT" = "10s", Time, "How long the keychain may take to answer";
        COPILOT_CLIENT_ID: "CHATCLI_COPILOT_CLIENT_ID" = "", Text, "Your GitHub OAuth app, for Copilot's device login";
        GITHUB_URL: "CHATCLI_GITHUB_URL" = "https://github.com", Text, "The GitHub server of Copilot's device login";
        BUDGET: "CHATCLI_SESSION_BUDGET_USD" = "", Option<Amount>, "A thread's budget in US dollars; you are warned near it and past it";
        BUDGET_STOP: "CHATCLI_SESSION_BUDGET_STOP" = "off", Switch, "Call no model once a thread has used up its budget";
        BUDGET_WARNING: "CHATCLI_BUDGET_WARNING_PCT" = "0.80", Amount, "The share of a thread's budget at which you are warned";
    }
    "resilience" {
        SOFT_WINDOW: "CHATCLI_SOFT_WINDOW" = "200000", Count, "Tokens past which old tool results are cleared; 0 for never";
        RECOVERY_ATTEMPTS: "CHATCLI_MAX_RECOVERY_ATTEMPTS" = "3", Count, "Compactions tried when a provider reports overflow";
        MAX_RETRIES: "MAX_RETRIES" = "5", Count, "Retries of a model call that may yet succeed, at most 20";
        INITIAL_BACKOFF: "INITIAL_BACKOFF" = "1s", Time, "The wait before the first retry of a model call; it doubles, up to 30 seconds";
        STREAM_IDLE: "CHATCLI_STREAM_IDLE_TIMEOUT_SECONDS" = "300", Time, "Silence after which a model call has failed";
    }
    "agent" {
        RUN_LOCK: "CHATCLI_ACP_RUN_LOCK" = "global", LockScope, "Which turns wait for each other: `global`, `workspace` or `off`";
        MAX_TURNS: "CHATCLI_AGENT_PLUGIN_MAX_TURNS" = "200", Positive, "Model calls in one turn, at most 1000";
        EARLY_EXIT: "CHATCLI_AGENT_EARLY_EXIT" = "on", Switch, "Stop a turn that repeats itself";
        EARLY_EXIT_TURNS: "CHATCLI_AGENT_EARLY_EXIT_TURNS" = "3", Count, "Rounds of the same steps before that stop, 2 to 10";
        COMMAND_TIMEOUT: "CHATCLI_AGENT_CMD_TIMEOUT" = "10m", Time, "Time for a command that names no limit of its own";
        LOGIN_SHELL: "CHATCLI_LOGIN_SHELL" = "on", Switch, "Give commands the `PATH` and variables of your login shell";
        DIAGNOSTICS: "CHATCLI_CODER_AUTODIAG" = "on", Switch, "Tell the model of the errors that an edit has caused";
        LSP_IDLE: "CHATCLI_LSP_IDLE_TIMEOUT" = "15m", Time, "Time after which an unused language server is ended";
        LSP_GO: "CHATCLI_LSP_GO_CMD" = "gopls", Text, "The command of the language server for Go";
        LSP_PYTHON: "CHATCLI_LSP_PYTHON_CMD" = "pyright-langserver --stdio", Text, "The command of the language server for Python";
        LSP_TS: "CHATCLI_LSP_TS_CMD" = "typescript-language-server --stdio", Text, "The command of the language server for TypeScript and JavaScript";
        LSP_RUST: "CHATCLI_LSP_RUST_CMD" = "rust-analyzer", Text, "The command of the language server for Rust";
        LSP_C: "CHATCLI_LSP_C_CMD" = "clangd", Text, "The command of the language server for C";
        LSP_CPP: "CHATCLI_LSP_CPP_CMD" = "clangd", Text, "The command of the language server for C++";
        LSP_JAVA: "CHATCLI_LSP_JAVA_CMD" = "jdtls", Text, "The command of the language server for Java";
        LSP_RUBY: "CHATCLI_LSP_RUBY_CMD" = "solargraph stdio", Text, "The command of the language server for Ruby";
    }
    "security" {
        APPROVAL_LEVEL: "CHATCLI_POLICY_MODE" = "interactive", ApprovalLevel, "The approval level of new threads: `plan`, `interactive`, `edits`, `sandbox` or `auto`";
        PERMISSION_TIMEOUT: "CHATCLI_MCP_PERMISSION_TIMEOUT" = "600s", Patience, "How long a dialog waits; `0` or `off` is 24 hours";
        CA_BUNDLE: "CHATCLI_CA_BUNDLE" = "", Option<Location>, "A PEM file of certificates to trust beside the system's";
        TLS_INSECURE: "CHATCLI_TLS_INSECURE_SKIP_VERIFY" = "off", Switch, "Accept any server's certificate";
        PASS_ENV: "CHATCLI_PASS_ENV" = "", Text, "Credentials that commands may see after all, as a list of names";
        ENCRYPTION_KEY: "CHATCLI_ENCRYPTION_KEY" = "", Text, "The secret with which saved conversations are encrypted";
        PREVIOUS_KEYS: "CHATCLI_ENCRYPTION_KEY_PREVIOUS" = "", Text, "Earlier secrets, separated by commas, with which they can still be read";
        DENYLIST: "CHATCLI_AGENT_DENYLIST" = "", Text, "Regular expressions, separated by `;`, that make a command dangerous";
        EXTRA_READ_PATHS: "CHATCLI_AGENT_EXTRA_READ_PATHS" = "", Text, "Directories outside the project that may be read unasked, listed as in `PATH`";
    }
    "session" {
        LOAD_REPLAY: "CHATCLI_ACP_LOAD_REPLAY" = "before", ReplayOrder, "Replay `before` or `after` the response to `session/load`";
        AUTOSAVE: "CHATCLI_SESSION_AUTOSAVE" = "on", Switch, "Save every thread after each turn";
        ACP_AUTOSAVE: "CHATCLI_MCP_SESSION_AUTOSAVE" = "", Option<Switch>, "Save every thread after each turn; when set, it beats `CHATCLI_SESSION_AUTOSAVE`";
        AUTOSAVE_KEEP: "CHATCLI_SESSION_AUTOSAVE_KEEP" = "600", Positive, "Autosaves kept, newest first";
        SESSION_TTL: "CHATCLI_SESSION_TTL" = "90", Days, "Days after which an unused autosave is deleted; `0` is never";
        MAX_HISTORY: "CHATCLI_MCP_MAX_HISTORY" = "0", Count, "Earlier messages that the model sees; `0` leaves it to compaction";
        RESULT_LIMIT: "CHATCLI_TOOL_RESULT_MAX_CHARS" = "20000", Count, "Bytes of a tool result beyond which it moves to a file";
    }
    "commands" {
        TEMPLATES: "CHATCLI_COMMANDS" = "on", Switch, "Offer templates as commands";
    }
    "memory" {
        MEMORY: "CHATCLI_MEMORY_ENABLED" = "on", Switch, "Use long-term memory";
        MEMORY_MODE: "CHATCLI_MEMORY_MODE" = "index", MemoryMode, "In the prompt: `index` (the strongest and the relevant facts), `full` or `off`";
        MEMORY_BUDGET: "CHATCLI_MEMORY_RETRIEVAL_BUDGET" = "4000", Count, "Bytes of facts in the prompt in `index` mode";
        MEMORY_MAX_SIZE: "CHATCLI_MEMORY_MAX_SIZE" = "32768", Count, "Bytes of facts in `full` mode and in `MEMORY.md`";
        MEMORY_MAX_FACTS: "CHATCLI_MEMORY_MAX_FACTS" = "500", Count, "Facts kept; past it the weakest go";
        MEMORY_RETENTION: "CHATCLI_MEMORY_RETENTION_DAYS" = "30", Count, "Age in days at which `/memory compact` deletes a daily note";
        MEMORY_EXTRACT: "CHATCLI_MEMORY_AUTO_EXTRACT" = "off", Switch, "Let a background model call pick facts out of the conversation";
        BOOTSTRAP: "CHATCLI_BOOTSTRAP_ENABLED" = "on", Switch, "Put `AGENTS.md` and its siblings in the prompt";
        BOOTSTRAP_DIR: "CHATCLI_BOOTSTRAP_DIR" = "~/.chatcli", Location, "Where your own `AGENTS.md` and its siblings are";
        INSTRUCTIONS_BUDGET: "CHATCLI_INSTRUCTIONS_BUDGET" = "65536", Count, "Bytes of instruction files and of rules in the prompt; `0` is no limit";
        SKILL_BUDGET: "CHATCLI_SKILL_INJECT_BUDGET" = "24000", Count, "Bytes of pinned and triggered skills in the prompt; `0` is no limit";
        CONTEXT_BUDGET: "CHATCLI_CONTEXT_BUDGET" = "400000", Count, "Bytes of attached contexts in the prompt; `0` is no limit";
        IGNORE_FILE: "CHATCLI_IGNORE" = "", Location, "A file of patterns that context scans skip, in place of `.chatignore`";
    }
    "quality" {
        REFINE: "CHATCLI_QUALITY_REFINE_ENABLED" = "off", Switch, "Have the model critique and rewrite its answers";
        REFINE_PASSES: "CHATCLI_QUALITY_REFINE_MAX_PASSES" = "1", Count, "Rewrites of one answer, 1 to 5";
        REFINE_MIN_BYTES: "CHATCLI_QUALITY_REFINE_MIN_BYTES" = "200", Count, "Shorter answers are refined only by `/refine once`";
        VERIFY: "CHATCLI_QUALITY_VERIFY_ENABLED" = "off", Switch, "Have the model check its answers with questions of its own";
        VERIFY_QUESTIONS: "CHATCLI_QUALITY_VERIFY_NUM_QUESTIONS" = "3", Count, "Questions with which an answer is checked, 1 to 10";
        VERIFY_REWRITE: "CHATCLI_QUALITY_VERIFY_REWRITE" = "on", Switch, "Correct an answer that fails its check; off, only report it";
        MOA_MODELS: "CHATCLI_MOA_MODELS" = "", Text, "Members of `/moa`, as `provider[:model]`; unset, the first four providers";
        MOA_AGGREGATOR: "CHATCLI_MOA_AGGREGATOR" = "", Text, "The `provider[:model]` that merges the answers of `/moa`; unset, the current one";
    }
    "integrations" {
        HOOKS: "CHATCLI_HOOKS_ENABLED" = "on", Switch, "Run hooks";
        MCP_CONFIG: "CHATCLI_MCP_CONFIG" = "~/.chatcli/mcp_servers.json", Location, "The file of MCP servers";
        MCP_START_WAIT: "CHATCLI_MCP_START_WAIT" = "3s", Time, "How long a turn waits for MCP servers that are still starting";
        MCP_OAUTH_PORT: "CHATCLI_MCP_OAUTH_PORT" = "8765", Count, "The port for an MCP login's redirect; if it is taken, any";
        UNSIGNED_PLUGINS: "CHATCLI_ALLOW_UNSIGNED_PLUGINS" = "false", Switch, "Run plugins that have no signature";
        PLUGIN_TIMEOUT: "CHATCLI_AGENT_PLUGIN_TIMEOUT" = "15m", Time, "Time for one call of a plugin";
        WEB_BLOCK_PRIVATE: "CHATCLI_WEBFETCH_BLOCK_PRIVATE" = "false", Switch, "Keep `web_fetch` from private and loopback addresses";
        WEB_SEARCH: "CHATCLI_WEBSEARCH_PROVIDER" = "auto", SearchChoice, "`auto`, `duckduckgo`, `searxng` or `brave`";
        SEARXNG_URL: "SEARXNG_URL" = "", Text, "Your SearXNG instance";
        BRAVE_KEY: "BRAVE_API_KEY" = "", Text, "The key for Brave's search API";
        BRAVE_URL: "CHATCLI_WEBSEARCH_BRAVE_URL" = "https://api.search.brave.com/res/v1/web/search", Text, "Where Brave is asked";
        DUCKDUCKGO_URL: "CHATCLI_WEBSEARCH_DUCKDUCKGO_URL" = "https://html.duckduckgo.com/html/", Text, "Where DuckDuckGo is asked";
    }
    "scheduler" {
        SCHEDULER: "CHATCLI_SCHEDULER_ENABLED" = "on", Switch, "Offer the scheduler to the model";
        HEARTBEAT: "CHATCLI_SCHEDULER_HEARTBEAT" = "30s", Time, "How often a wait says that it is still waiting";
        SHORTEST_POLL: "CHATCLI_PARK_MIN_INTERVAL" = "5s", Time, "The shortest interval at which a park polls";
    }
    "ui" {
        THEME: "CHATCLI_THEME" = "dark", Text, "The original's terminal theme; an editor draws its own";
    }
    "server" {
        ACP_TOKEN: "CHATCLI_ACP_TOKEN" = "", Text, "The token that remote clients must show";
        ACP_LINGER: "CHATCLI_ACP_LINGER" = "10m", Time, "How long a turn goes on after its remote client drops";
        ACP_PING: "CHATCLI_ACP_PING" = "10s", Interval, "Time between pings; a remote peer is dropped after three";
        ACP_MAX_CONNECTIONS: "CHATCLI_ACP_MAX_CONNECTIONS" = "2048", Count, "Remote clients at one time";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_of_its_settings_kind() {
        for row in ALL.iter().filter(|row| !row.default.is_empty()) {
            assert_eq!((row.check)(row.default), Ok(()), "{}", row.name);
        }
    }

    #[test]
    fn a_wrong_word_is_answered_with_the_right_ones() {
        assert_eq!(check::<LockScope>("WORKSPACE"), Ok(()));
        assert_eq!(check::<LockScope>("none"), Err("one of global, workspace, off".to_owned()));
    }
}
