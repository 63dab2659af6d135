//! The providers. One that speaks a known wire format is one row here. The models that a row lists
//! must be in the catalog of `llm`.

use super::row::AddressForm::{Base, Endpoint, Host, Origin};
use super::row::*;

/// What a row leaves unsaid: a provider that speaks plain Chat Completions and needs a key.
const PLAIN: Provider = Provider {
    name: "",
    display_name: "",
    aliases: &[],
    prefix: "",
    is_original: false,
    keys: &[],
    without_key: WithoutKey::Never,
    addresses: &[],
    url: "",
    wire: Wire::Chat,
    routing: Routing::Fixed,
    thinking: ThinkingStyle::Level,
    extras: &[],
    quirks: &[],
    header_variables: &[],
    switches: &[],
    options: &[],
    cloud_variables: &[],
    secrets: &[],
    resells: &[],
    profile: None,
    subscription: None,
    browser_login: None,
    models: &[],
};

const ORIGINAL: Provider = Provider { is_original: true, ..PLAIN };

const fn key(name: &'static str) -> KeyVariable {
    KeyVariable { name, header: KeyHeader::UsualForWire, is_original: false }
}

const fn original_key(name: &'static str) -> KeyVariable {
    KeyVariable { is_original: true, ..key(name) }
}

const fn bearer_token(name: &'static str) -> KeyVariable {
    KeyVariable { header: KeyHeader::Bearer, ..key(name) }
}

const fn address(name: &'static str, form: AddressForm) -> AddressVariable {
    AddressVariable { name, form, is_original: false }
}

const fn original_address(name: &'static str, form: AddressForm) -> AddressVariable {
    AddressVariable { name, form, is_original: true }
}

/// Among providers that are set up equally well, the first in this order is the default.
pub const ALL: &[Provider] = &[
    Provider {
        name: "OPENAI",
        display_name: "OpenAI",
        prefix: "OPENAI",
        keys: &[original_key("OPENAI_API_KEY")],
        without_key: WithoutKey::OnOwnServer { vendor_domain: "openai.com" },
        addresses: &[
            original_address("OPENAI_API_URL", Endpoint),
            address("OPENAI_BASE_URL", Base),
            address("OPENAI_API_BASE", Base),
        ],
        url: "https://api.openai.com/v1/chat/completions",
        routing: Routing::ResponsesAtVendor {
            switch: "OPENAI_USE_RESPONSES",
            url_variable: "OPENAI_RESPONSES_API_URL",
        },
        extras: &[Extra::CacheKey, Extra::CompletionLimit],
        switches: &["OPENAI_USE_RESPONSES"],
        options: &["OPENAI_RESPONSES_API_URL"],
        profile: Some("openai"),
        subscription: Some(Subscription { product: "ChatGPT", token_variable: None }),
        models: &["gpt-5.4", "gpt-5.4-mini", "gpt-5.5", "gpt-6-luna", "gpt-6.2-sol"],
        ..ORIGINAL
    },
    Provider {
        name: "CLAUDEAI",
        display_name: "Anthropic",
        aliases: &["CLAUDE"],
        prefix: "ANTHROPIC",
        keys: &[original_key("ANTHROPIC_API_KEY"), bearer_token("ANTHROPIC_AUTH_TOKEN")],
        addresses: &[original_address("ANTHROPIC_BASE_URL", Base)],
        url: "https://api.anthropic.com",
        wire: Wire::Messages,
        secrets: &["ANTHROPIC_OAUTH_TOKEN"],
        profile: Some("anthropic"),
        subscription: Some(Subscription {
            product: "Claude",
            token_variable: Some("ANTHROPIC_OAUTH_TOKEN"),
        }),
        models: &["claude-sonnet-4-6", "claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"],
        ..ORIGINAL
    },
    Provider {
        name: "GOOGLEAI",
        display_name: "Google Gemini",
        aliases: &["GEMINI", "GOOGLE"],
        prefix: "GOOGLEAI",
        keys: &[original_key("GOOGLEAI_API_KEY"), key("GOOGLE_API_KEY"), key("GEMINI_API_KEY")],
        addresses: &[
            original_address("GOOGLEAI_BASE_URL", Endpoint),
            address("GOOGLE_GEMINI_BASE_URL", Base),
        ],
        url: "https://generativelanguage.googleapis.com/v1beta",
        wire: Wire::Gemini,
        models: &["gemini-3.8-flash", "gemini-3.1-pro-preview", "gemini-3.5-flash-lite"],
        ..ORIGINAL
    },
    Provider {
        name: "XAI",
        display_name: "xAI",
        prefix: "XAI",
        keys: &[original_key("XAI_API_KEY")],
        addresses: &[original_address("XAI_API_URL", Endpoint), address("XAI_BASE_URL", Origin)],
        url: "https://api.x.ai/v1/chat/completions",
        models: &["grok-4.3", "grok-4.7"],
        ..ORIGINAL
    },
    Provider {
        name: "ZAI",
        display_name: "Z.AI",
        prefix: "ZAI",
        keys: &[original_key("ZAI_API_KEY")],
        addresses: &[original_address("ZAI_API_URL", Endpoint), address("ZAI_BASE_URL", Base)],
        url: "https://api.z.ai/api/paas/v4/chat/completions",
        thinking: ThinkingStyle::Switch,
        extras: &[Extra::KeepThinking],
        models: &["glm-5", "glm-5.3", "glm-5.3-flash"],
        ..ORIGINAL
    },
    Provider {
        name: "MINIMAX",
        display_name: "MiniMax",
        prefix: "MINIMAX",
        keys: &[original_key("MINIMAX_API_KEY")],
        addresses: &[original_address("MINIMAX_API_URL", Endpoint)],
        url: "https://api.minimax.io/v1/text/chatcompletion_v2",
        routing: Routing::MessagesOnRequest {
            variable: "MINIMAX_API_COMPAT",
            url: "https://api.minimax.io/anthropic/v1/messages",
        },
        options: &["MINIMAX_API_COMPAT"],
        models: &["MiniMax-M2.7", "MiniMax-M3"],
        ..ORIGINAL
    },
    Provider {
        name: "MOONSHOT",
        display_name: "Moonshot",
        prefix: "MOONSHOT",
        keys: &[original_key("MOONSHOT_API_KEY")],
        addresses: &[
            original_address("MOONSHOT_API_URL", Endpoint),
            address("MOONSHOT_BASE_URL", Origin),
        ],
        url: "https://api.moonshot.ai/v1/chat/completions",
        thinking: ThinkingStyle::Switch,
        quirks: &[Quirk::ReasoningOnEveryCall],
        switches: &["MOONSHOT_THINKING"],
        models: &["kimi-k2.6", "kimi-k2.7-code", "kimi-k3"],
        ..ORIGINAL
    },
    Provider {
        name: "OPENROUTER",
        display_name: "OpenRouter",
        prefix: "OPENROUTER",
        keys: &[original_key("OPENROUTER_API_KEY")],
        addresses: &[
            original_address("OPENROUTER_API_URL", Endpoint),
            address("OPENROUTER_BASE_URL", Origin),
        ],
        url: "https://openrouter.ai/api/v1/chat/completions",
        thinking: ThinkingStyle::NestedLevel,
        extras: &[Extra::Broker],
        header_variables: &[
            ("OPENROUTER_HTTP_REFERER", "http-referer"),
            ("OPENROUTER_APP_TITLE", "x-title"),
        ],
        options: &[
            "OPENROUTER_FALLBACK_MODELS",
            "OPENROUTER_PROVIDER_ORDER",
            "OPENROUTER_TRANSFORMS",
        ],
        browser_login: Some(BrowserLogin::OpenRouter),
        models: &["openai/gpt-5.2", "anthropic/claude-sonnet-4.6"],
        ..ORIGINAL
    },
    Provider {
        name: "COPILOT",
        display_name: "GitHub Copilot",
        aliases: &["GITHUB_COPILOT"],
        prefix: "COPILOT",
        keys: &[original_key("GITHUB_COPILOT_TOKEN")],
        addresses: &[original_address("COPILOT_API_BASE_URL", Base)],
        url: "https://api.githubcopilot.com",
        routing: Routing::ByModel,
        extras: &[Extra::CopilotHeaders],
        quirks: &[Quirk::NoDefaultLimit],
        profile: Some("github-copilot"),
        browser_login: Some(BrowserLogin::GitHubDevice),
        models: &["claude-sonnet-5", "claude-opus-5.5", "gpt-6-luna", "gpt-6.2-sol"],
        ..ORIGINAL
    },
    Provider {
        name: "OLLAMA",
        display_name: "Ollama",
        prefix: "OLLAMA",
        without_key: WithoutKey::Always { switch: "OLLAMA_ENABLED" },
        addresses: &[original_address("OLLAMA_BASE_URL", Base), address("OLLAMA_HOST", Host)],
        url: "http://localhost:11434",
        wire: Wire::Ollama,
        switches: &["OLLAMA_ENABLED"],
        models: &["gpt-oss:20b"],
        ..ORIGINAL
    },
    Provider {
        name: "BEDROCK",
        display_name: "Amazon Bedrock",
        prefix: "BEDROCK",
        keys: &[original_key("AWS_BEARER_TOKEN_BEDROCK")],
        without_key: WithoutKey::AwsSignature,
        addresses: &[
            original_address("BEDROCK_BASE_URL", Base),
            address("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", Base),
        ],
        url: "https://bedrock-runtime.{region}.amazonaws.com",
        wire: Wire::Converse,
        options: &["BEDROCK_REGION"],
        cloud_variables: &[
            "AWS_REGION",
            "AWS_DEFAULT_REGION",
            "AWS_PROFILE",
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
        ],
        secrets: &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
        models: &["global.anthropic.claude-sonnet-4-6", "global.anthropic.claude-opus-5-5"],
        ..ORIGINAL
    },
    Provider {
        name: "AZURE",
        display_name: "Azure OpenAI",
        prefix: "AZURE_OPENAI",
        keys: &[
            KeyVariable { header: KeyHeader::Named("api-key"), ..key("AZURE_OPENAI_API_KEY") },
            bearer_token("AZURE_OPENAI_AD_TOKEN"),
        ],
        addresses: &[address("AZURE_OPENAI_ENDPOINT", Base)],
        routing: Routing::Azure { version_variable: "OPENAI_API_VERSION" },
        extras: &[Extra::CacheKey, Extra::CompletionLimit],
        options: &["OPENAI_API_VERSION"],
        resells: &["OPENAI"],
        models: &["gpt-5.4"],
        ..PLAIN
    },
    Provider {
        name: "VERTEX",
        display_name: "Vertex AI",
        aliases: &["VERTEXAI", "VERTEX_AI"],
        prefix: "VERTEX",
        keys: &[bearer_token("VERTEX_ACCESS_TOKEN")],
        without_key: WithoutKey::TokenCommand {
            variable: "VERTEX_TOKEN_COMMAND",
            default: "gcloud auth print-access-token",
            switch: "GOOGLE_GENAI_USE_VERTEXAI",
        },
        addresses: &[
            address("VERTEX_BASE_URL", Base),
            address("GOOGLE_VERTEX_BASE_URL", Base),
            address("ANTHROPIC_VERTEX_BASE_URL", Base),
        ],
        url: "https://aiplatform.googleapis.com",
        wire: Wire::Gemini,
        routing: Routing::Vertex {
            project_variables: &["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"],
            location_variables: &["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"],
        },
        options: &["VERTEX_TOKEN_COMMAND"],
        cloud_variables: &[
            "GOOGLE_GENAI_USE_VERTEXAI",
            "GOOGLE_CLOUD_PROJECT",
            "GOOGLE_CLOUD_LOCATION",
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "CLOUD_ML_REGION",
        ],
        resells: &["GOOGLEAI", "CLAUDEAI"],
        models: &["gemini-3.8-flash", "gemini-3.1-pro-preview", "claude-sonnet-4-6"],
        ..PLAIN
    },
    Provider {
        name: "DEEPSEEK",
        display_name: "DeepSeek",
        prefix: "DEEPSEEK",
        keys: &[key("DEEPSEEK_API_KEY")],
        addresses: &[address("DEEPSEEK_API_URL", Endpoint), address("DEEPSEEK_BASE_URL", Base)],
        url: "https://api.deepseek.com/chat/completions",
        thinking: ThinkingStyle::Switch,
        quirks: &[Quirk::ReasoningOnEveryReply],
        models: &["deepseek-v4-pro", "deepseek-flash"],
        ..PLAIN
    },
    Provider {
        name: "MISTRAL",
        display_name: "Mistral",
        prefix: "MISTRAL",
        keys: &[key("MISTRAL_API_KEY")],
        addresses: &[address("MISTRAL_API_URL", Endpoint), address("MISTRAL_BASE_URL", Origin)],
        url: "https://api.mistral.ai/v1/chat/completions",
        extras: &[Extra::CacheKey, Extra::ThinkingInContent],
        quirks: &[Quirk::ShortCallIds],
        models: &["mistral-medium-latest", "mistral-large-latest", "mistral-small-latest"],
        ..PLAIN
    },
    Provider {
        name: "GROQ",
        display_name: "Groq",
        prefix: "GROQ",
        keys: &[key("GROQ_API_KEY")],
        addresses: &[address("GROQ_API_URL", Endpoint), address("GROQ_BASE_URL", Origin)],
        url: "https://api.groq.com/openai/v1/chat/completions",
        models: &["openai/gpt-oss-120b", "qwen/qwen3.8-27b"],
        ..PLAIN
    },
];

/// One of the original's providers that we do not offer.
pub(super) struct NotOffered {
    pub name: &'static str,
    /// Why it is not offered, and what to use.
    pub advice: &'static str,
    /// Its credentials, which are kept from children and from the model all the same.
    pub secrets: &'static [&'static str],
}

pub(super) const NOT_OFFERED: &[NotOffered] = &[
    NotOffered {
        name: "STACKSPOT",
        advice: "its API takes one prompt and cannot call tools. Use OPENAI or CLAUDEAI",
        secrets: &["CLIENT_KEY"],
    },
    NotOffered {
        name: "DEVIN",
        advice: "it is an agent of its own, not a model. Use CLAUDEAI for the same models",
        secrets: &[],
    },
    NotOffered {
        name: "OPENAI_ASSISTANT",
        advice: "OpenAI has deprecated the Assistants API. Use OPENAI, with the same key",
        secrets: &[],
    },
    NotOffered {
        name: "GITHUB_MODELS",
        advice: "GitHub retired the service in July 2026. Use COPILOT or OPENROUTER",
        secrets: &["GITHUB_MODELS_TOKEN"],
    },
];
