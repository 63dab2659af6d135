//! Every variable that is not a provider's own. `/config` and the manual list this table.

pub struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    /// Its `/config` section.
    pub section: &'static str,
    pub about: &'static str,
}

macro_rules! settings {
    ($($section:literal { $($id:ident: $name:literal = $default:literal, $about:literal;)* })*) => {
        $($(pub const $id: Setting =
            Setting { name: $name, default: $default, section: $section, about: $about };)*)*
        pub const ALL: &[Setting] = &[$($($id,)*)*];
    };
}

settings! {
    "general" {
        LOG_LEVEL: "LOG_LEVEL" = "info", "`debug`, `info`, `warn` or `error`";
        LOG_FILE: "LOG_FILE" = "~/.chatcli/app.log", "Where the log goes";
        LOG_MAX_SIZE: "LOG_MAX_SIZE" = "100MB", "Size at which the log is rotated; three old ones are kept";
    }
    "providers" {
        PROVIDER: "LLM_PROVIDER" = "", "The provider; unset, the one that is configured";
    }
    "resilience" {
        RECOVERY_ATTEMPTS: "CHATCLI_MAX_RECOVERY_ATTEMPTS" = "3", "Compactions tried when a provider reports overflow";
    }
    "agent" {
        RUN_LOCK: "CHATCLI_ACP_RUN_LOCK" = "global", "Which runs wait for each other: `global`, `workspace` or `off`";
        MAX_TURNS: "CHATCLI_AGENT_PLUGIN_MAX_TURNS" = "50", "Model calls in one run, at most 200";
        EARLY_EXIT: "CHATCLI_AGENT_EARLY_EXIT" = "on", "Stop a run that repeats itself";
        EARLY_EXIT_TURNS: "CHATCLI_AGENT_EARLY_EXIT_TURNS" = "3", "Identical steps before that stop, 2 to 10";
        COMMAND_TIMEOUT: "CHATCLI_AGENT_CMD_TIMEOUT" = "10m", "Time for a command that names no limit of its own";
    }
    "security" {
        PERMISSION_TIMEOUT: "CHATCLI_MCP_PERMISSION_TIMEOUT" = "600s", "How long a dialog waits; `0` or `off` is 24 hours";
    }
    "session" {
        LOAD_REPLAY: "CHATCLI_ACP_LOAD_REPLAY" = "before", "Replay `before` or `after` the response to `session/load`";
        AUTOSAVE: "CHATCLI_SESSION_AUTOSAVE" = "on", "Save every thread after each turn";
        ACP_AUTOSAVE: "CHATCLI_MCP_SESSION_AUTOSAVE" = "", "The same, and wins when it is set";
        AUTOSAVE_KEEP: "CHATCLI_SESSION_AUTOSAVE_KEEP" = "600", "Autosaves kept, newest first";
        SESSION_TTL: "CHATCLI_SESSION_TTL" = "90", "Days after which an unused autosave is deleted; `0` is never";
        MAX_HISTORY: "CHATCLI_MCP_MAX_HISTORY" = "0", "Earlier messages that the model sees; `0` leaves it to compaction";
        RESULT_LIMIT: "CHATCLI_TOOL_RESULT_MAX_CHARS" = "20000", "Bytes of a tool result beyond which it moves to a file";
    }
    "commands" {
        TEMPLATES: "CHATCLI_COMMANDS" = "on", "Offer templates as commands";
    }
    "memory" {
        MEMORY: "CHATCLI_MEMORY_ENABLED" = "on", "Use long-term memory";
    }
    "integrations" {
        MCP_CONFIG: "CHATCLI_MCP_CONFIG" = "~/.chatcli/mcp_servers.json", "The file of MCP servers";
    }
    "server" {
        ACP_TOKEN: "CHATCLI_ACP_TOKEN" = "", "The token that remote clients must show";
    }
}
