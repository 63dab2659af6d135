//! The providers. One that speaks a known wire format is one row.

use super::wire::Wire;
use crate::config::{Config, switch};
use crate::text;

pub struct Provider {
    pub name: &'static str,
    /// Of its variables `_MODEL` and `_MAX_TOKENS`.
    pub(super) prefix: &'static str,
    /// Empty if it takes no key.
    pub key_variable: &'static str,
    pub url_variable: &'static str,
    pub(super) url: &'static str,
    pub(super) wire: Wire,
    pub(super) dial: Dial,
    /// Its name in the original's `auth-profiles.json`, if it has one there.
    pub(super) profile: &'static str,
    /// What the picker offers until the provider is asked. The first is the default.
    pub models: &'static [&'static str],
}

/// How a Chat Completions request asks for thinking.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dial {
    ReasoningEffort,
    ReasoningObject,
    ThinkingSwitch,
    Fixed,
}

const COMPATIBLE: Provider = Provider {
    name: "",
    prefix: "",
    key_variable: "",
    url_variable: "",
    url: "",
    wire: Wire::Chat,
    dial: Dial::ReasoningEffort,
    profile: "",
    models: &[],
};

/// With `LLM_PROVIDER` unset, the first that is configured is used.
pub const ALL: &[Provider] = &[
    Provider {
        name: "OPENAI",
        prefix: "OPENAI",
        key_variable: "OPENAI_API_KEY",
        url_variable: "OPENAI_API_URL",
        url: "https://api.openai.com/v1/chat/completions",
        profile: "openai",
        models: &["gpt-5.4", "gpt-5.4-mini", "gpt-5.5", "gpt-6-luna", "gpt-6.2-sol"],
        ..COMPATIBLE
    },
    Provider {
        name: "CLAUDEAI",
        prefix: "ANTHROPIC",
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
        wire: Wire::Messages,
        profile: "anthropic",
        models: &["claude-sonnet-4-6", "claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"],
        ..COMPATIBLE
    },
    Provider {
        name: "GOOGLEAI",
        prefix: "GOOGLEAI",
        key_variable: "GOOGLEAI_API_KEY",
        url_variable: "GOOGLEAI_BASE_URL",
        url: "https://generativelanguage.googleapis.com/v1beta",
        wire: Wire::Gemini,
        models: &["gemini-3.8-flash", "gemini-3.1-pro-preview", "gemini-3.5-flash-lite"],
        ..COMPATIBLE
    },
    Provider {
        name: "XAI",
        prefix: "XAI",
        key_variable: "XAI_API_KEY",
        url_variable: "XAI_API_URL",
        url: "https://api.x.ai/v1/chat/completions",
        models: &["grok-4.3", "grok-4.7"],
        ..COMPATIBLE
    },
    Provider {
        name: "ZAI",
        prefix: "ZAI",
        key_variable: "ZAI_API_KEY",
        url_variable: "ZAI_API_URL",
        url: "https://api.z.ai/api/paas/v4/chat/completions",
        dial: Dial::ThinkingSwitch,
        models: &["glm-5", "glm-5.3", "glm-5.3-flash"],
        ..COMPATIBLE
    },
    Provider {
        name: "MINIMAX",
        prefix: "MINIMAX",
        key_variable: "MINIMAX_API_KEY",
        url_variable: "MINIMAX_API_URL",
        url: "https://api.minimax.io/v1/text/chatcompletion_v2",
        dial: Dial::Fixed,
        models: &["MiniMax-M2.7", "MiniMax-M3"],
        ..COMPATIBLE
    },
    Provider {
        name: "MOONSHOT",
        prefix: "MOONSHOT",
        key_variable: "MOONSHOT_API_KEY",
        url_variable: "MOONSHOT_API_URL",
        url: "https://api.moonshot.ai/v1/chat/completions",
        dial: Dial::ThinkingSwitch,
        models: &["kimi-k2.6", "kimi-k2.7-code", "kimi-k3"],
        ..COMPATIBLE
    },
    Provider {
        name: "OPENROUTER",
        prefix: "OPENROUTER",
        key_variable: "OPENROUTER_API_KEY",
        url_variable: "OPENROUTER_API_URL",
        url: "https://openrouter.ai/api/v1/chat/completions",
        dial: Dial::ReasoningObject,
        models: &["openai/gpt-5.2", "anthropic/claude-sonnet-4.6"],
        ..COMPATIBLE
    },
    Provider {
        name: "COPILOT",
        prefix: "COPILOT",
        key_variable: "GITHUB_COPILOT_TOKEN",
        url_variable: "COPILOT_API_BASE_URL",
        url: "https://api.githubcopilot.com",
        profile: "github-copilot",
        models: &["gpt-4o", "gpt-5-mini", "claude-sonnet-5"],
        ..COMPATIBLE
    },
    Provider {
        name: "OLLAMA",
        prefix: "OLLAMA",
        url_variable: "OLLAMA_BASE_URL",
        url: "http://localhost:11434",
        wire: Wire::Ollama,
        models: &["gpt-oss:20b"],
        ..COMPATIBLE
    },
    Provider {
        name: "BEDROCK",
        prefix: "BEDROCK",
        key_variable: "AWS_BEARER_TOKEN_BEDROCK",
        url_variable: "BEDROCK_BASE_URL",
        url: "https://bedrock-runtime.{region}.amazonaws.com",
        wire: Wire::Converse,
        models: &["global.anthropic.claude-sonnet-4-6", "global.anthropic.claude-opus-5-5"],
        ..COMPATIBLE
    },
];

/// The original's other providers: why they are not offered, and what to use.
const NOT_OFFERED: &[(&str, &str)] = &[
    ("STACKSPOT", "its API takes one prompt and cannot call tools. Use OPENAI or CLAUDEAI"),
    ("DEVIN", "it is an agent of its own, not a model. Use CLAUDEAI for the same models"),
    ("OPENAI_ASSISTANT", "OpenAI has deprecated the Assistants API. Use OPENAI, with the same key"),
    ("GITHUB_MODELS", "GitHub retired the service in July 2026. Use COPILOT or OPENROUTER"),
];

const OTHER_VARIABLES: &[&str] = &[
    "OPENAI_RESPONSES_API_URL",
    "OPENAI_USE_RESPONSES",
    "MINIMAX_API_COMPAT",
    "MOONSHOT_THINKING",
    "OPENROUTER_FALLBACK_MODELS",
    "OPENROUTER_PROVIDER_ORDER",
    "OPENROUTER_TRANSFORMS",
    "OPENROUTER_HTTP_REFERER",
    "OPENROUTER_APP_TITLE",
    "OLLAMA_ENABLED",
    "BEDROCK_REGION",
    "AWS_REGION",
    "AWS_PROFILE",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];

/// The names of every provider's variables.
pub fn variables() -> Vec<String> {
    let own = ALL.iter().flat_map(|provider| {
        let Provider { key_variable, url_variable, prefix, .. } = *provider;
        [key_variable.into(), url_variable.into(), prefix.to_owned() + "_MODEL"]
            .into_iter()
            .chain([prefix.to_owned() + "_MAX_TOKENS"])
    });
    own.chain(OTHER_VARIABLES.iter().map(|name| (*name).into())).filter(|n| !n.is_empty()).collect()
}

/// A provider by any of its names, in any letter case.
pub fn find(name: &str) -> Result<&'static Provider, String> {
    let upper = name.trim().to_uppercase().replace('-', "_");
    let wanted = match upper.as_str() {
        "CLAUDE" => "CLAUDEAI",
        "GEMINI" | "GOOGLE" => "GOOGLEAI",
        "GITHUB_COPILOT" => "COPILOT",
        other => other,
    };
    if let Some((name, why)) = NOT_OFFERED.iter().find(|(name, _)| *name == wanted) {
        return Err(format!("{name} is not offered: {why}."));
    }
    ALL.iter().find(|provider| [provider.name, provider.prefix].contains(&wanted)).ok_or_else(
        || {
            let names: Vec<_> = ALL.iter().map(|provider| provider.name).collect();
            format!(
                "Unknown provider `{}`. Choose from {}.",
                text::one_line(name, 60),
                names.join(", ")
            )
        },
    )
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::hash::Hash for Provider {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Provider {
    /// The provider's own variable with this ending.
    pub(super) fn var<'a>(&self, config: &'a Config, ending: &str) -> Option<&'a str> {
        config.var(&format!("{}_{ending}", self.prefix))
    }

    /// Whether the user has set it up to work without a key of its own.
    pub(super) fn works_keyless(&self, config: &Config) -> bool {
        let any_set = |names: &[&str]| names.iter().any(|name| config.var(name).is_some());
        match self.name {
            "OPENAI" => {
                let urls = [self.url_variable, "OPENAI_RESPONSES_API_URL"];
                urls.iter()
                    .filter_map(|name| config.var(name))
                    .any(|url| !url.contains("openai.com"))
            }
            "OLLAMA" => (config.var("OLLAMA_ENABLED").and_then(switch))
                .unwrap_or_else(|| any_set(&[self.url_variable, "OLLAMA_MODEL"])),
            "BEDROCK" => any_set(&[
                "AWS_ACCESS_KEY_ID",
                "BEDROCK_REGION",
                "BEDROCK_MODEL",
                self.url_variable,
            ]),
            _ => false,
        }
    }

    /// Whether it is a server of the user's own, whose models no catalog knows.
    pub(super) fn is_local(&self, config: &Config) -> bool {
        self.wire == Wire::Ollama
            || (self.wire == Wire::Chat
                && config.var(self.key_variable).is_none()
                && self.works_keyless(config))
    }

    /// What makes it usable.
    pub fn how_to_configure(&self) -> String {
        let login = format!("run `chatcli auth login {}`", self.name.to_lowercase());
        match self.wire {
            Wire::Ollama => "set OLLAMA_ENABLED=true".into(),
            Wire::Converse => format!(
                "set {}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or BEDROCK_REGION and \
                 AWS_PROFILE, or {login}",
                self.key_variable
            ),
            _ => format!("set {} or {login}", self.key_variable),
        }
    }
}
