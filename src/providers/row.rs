//! What a row of the table says about a provider.

use std::hash::{Hash, Hasher};

/// All that sets one provider apart from another. Other code asks these fields, and never the name.
pub struct Provider {
    pub name: &'static str,
    /// What users call it, for pickers and lists.
    pub display_name: &'static str,
    /// The other names by which users choose it. Its `prefix` is one as well.
    pub aliases: &'static [&'static str],
    /// How its own variables start, such as the `XAI` of `XAI_MODEL`.
    pub prefix: &'static str,
    /// Whether the original ChatCLI has it. If not, a user may have its key set for another
    /// program, so it is the default only for a user who has set up none of the original's.
    pub is_original: bool,
    /// The variables that may hold its key, strongest first. A login stands for the first.
    pub keys: &'static [KeyVariable],
    pub without_key: WithoutKey,
    /// The variables that may hold its address, strongest first.
    pub addresses: &'static [AddressVariable],
    /// Its address when none of those is set. It is empty if every account has its own.
    pub url: &'static str,
    pub wire: Wire,
    pub routing: Routing,
    pub thinking: ThinkingStyle,
    pub extras: &'static [Extra],
    pub quirks: &'static [Quirk],
    /// Variables whose values are sent as headers, each with the name of its header.
    pub header_variables: &'static [(&'static str, &'static str)],
    /// Its variables that are on or off. Start-up reports any other value.
    pub switches: &'static [&'static str],
    /// The rest of its own variables, for `/config` and `doctor` to list.
    pub options: &'static [&'static str],
    /// The variables that it shares with a cloud's other tools. A project's `.env` often has
    /// them for the project itself, so they are passed over there without a warning.
    pub cloud_variables: &'static [&'static str],
    /// The variables besides `keys` that hold credentials.
    pub secrets: &'static [&'static str],
    /// The providers whose models it sells under the same names, and whose catalog rows it uses.
    pub resells: &'static [&'static str],
    /// Its name in the original's `auth-profiles.json`, if it has one there.
    pub profile: Option<&'static str>,
    pub subscription: Option<Subscription>,
    pub browser_login: Option<BrowserLogin>,
    /// What the picker offers until the provider is asked. The first is the default.
    pub models: &'static [&'static str],
}

/// The format of a request and of its reply. Each has a file in `llm/wire`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
    Converse,
}

pub struct KeyVariable {
    pub name: &'static str,
    pub header: KeyHeader,
    /// Whether the original ChatCLI reads it. See `Provider::is_original`.
    pub is_original: bool,
}

/// The header in which a key travels.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyHeader {
    /// The header that the wire format's own vendor uses.
    UsualForWire,
    Bearer,
    Named(&'static str),
}

pub struct AddressVariable {
    pub name: &'static str,
    pub form: AddressForm,
    /// Whether the original ChatCLI reads it. See `Provider::is_original`.
    pub is_original: bool,
}

/// How users write an address.
#[derive(Clone, Copy, PartialEq)]
pub enum AddressForm {
    /// The whole URL of a request. A bare host, or a path that ends in a version, is a base.
    Endpoint,
    /// The URL to which the wire format's route is added.
    Base,
    /// A base whose path, if it is left out, is that of the provider's own `url`.
    Origin,
    /// A base whose scheme and port, if they are left out, are those of the provider's own `url`.
    Host,
}

/// How a provider can be used when it has no key.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutKey {
    Never,
    /// An address outside the vendor's domain is a server of the user's own, which may need none.
    OnOwnServer {
        vendor_domain: &'static str,
    },
    /// It runs on the user's machine. The switch, its address or its model turns it on.
    Always {
        switch: &'static str,
    },
    /// Requests are signed with the user's AWS credentials.
    AwsSignature,
    /// A program prints a token: the one in `variable`, else `default`. That variable or the
    /// switch turns it on.
    TokenCommand {
        variable: &'static str,
        default: &'static str,
        switch: &'static str,
    },
}

/// How the wire format and the URL of a request are chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum Routing {
    /// The row's `wire` serves every model.
    Fixed,
    /// The vendor's own server gets Responses and any other gets Chat Completions, unless the
    /// switch says otherwise. Responses may have an address of its own.
    ResponsesAtVendor { switch: &'static str, url_variable: &'static str },
    /// The variable, set to `anthropic`, chooses Messages at this URL.
    MessagesOnRequest { variable: &'static str, url: &'static str },
    /// A model that is served only by Responses gets that.
    ByModel,
    /// Azure's `v1` routes, or its deployment routes if the variable names an API version.
    Azure { version_variable: &'static str },
    /// The path names a Google Cloud project and location, and Claude gets Messages.
    Vertex {
        project_variables: &'static [&'static str],
        location_variables: &'static [&'static str],
    },
}

/// How a Chat Completions request asks for thinking.
#[derive(Clone, Copy, PartialEq)]
pub enum ThinkingStyle {
    /// `reasoning_effort` holds a level.
    Level,
    /// `reasoning.effort` holds a level, which the provider translates for any model.
    NestedLevel,
    /// `thinking.type` turns it on or off, and the models that have levels take one as well.
    Switch,
}

/// Something that a provider takes beyond the plain wire format.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    /// Chat Completions takes `prompt_cache_key`, which sends a session's requests to one cache.
    CacheKey,
    /// The limit on a reply is named `max_completion_tokens`.
    CompletionLimit,
    /// Earlier reasoning is dropped unless `thinking.clear_thinking` is false.
    KeepThinking,
    /// Earlier reasoning goes back as a block of the message's content.
    ThinkingInContent,
    /// It takes OpenRouter's fallback models, transforms, order of providers and cache marker.
    Broker,
    /// It is told the editor, who began the request, and whether the request holds an image.
    CopilotHeaders,
}

/// A way in which a server is stricter than its wire format. A row lists those that are known, and
/// the others are learned from the server's refusals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    NoStreamOptions,
    NoCacheKey,
    NoCacheMarkers,
    /// It refuses to summarise reasoning, as OpenAI does for an unverified organization.
    NoSummaries,
    NoEncryptedReasoning,
    NoEagerInput,
    NoThinkingDisplay,
    NoKeepThinking,
    /// It refuses the thinking that we ask for when the user has not chosen an effort.
    NoDefaultThinking,
    /// It gets a limit on the reply only if the user set one.
    NoDefaultLimit,
    /// It refuses an assistant's message that holds reasoning.
    NoReasoningBack,
    /// It refuses an assistant's message that lacks the member for reasoning.
    ReasoningOnEveryReply,
    /// It refuses a tool call whose reasoning is missing or empty.
    ReasoningOnEveryCall,
    /// It takes only ids of nine letters and digits for tool calls.
    ShortCallIds,
}

/// A subscription whose login the original borrows from another product, and which we skip.
pub struct Subscription {
    pub product: &'static str,
    /// The variable that may hold such a login.
    pub token_variable: Option<&'static str>,
}

/// A login that ends in a key without the user pasting one.
#[derive(Clone, Copy, PartialEq)]
pub enum BrowserLogin {
    OpenRouter,
    GitHubDevice,
}

impl Provider {
    /// The name of the provider's own variable with this ending, such as `MODEL`.
    pub fn variable(&self, ending: &str) -> String {
        format!("{}_{ending}", self.prefix)
    }

    /// Whether it can be a server on the user's own machine.
    pub fn may_be_local(&self) -> bool {
        matches!(self.without_key, WithoutKey::OnOwnServer { .. } | WithoutKey::Always { .. })
    }

    /// Tells the user what makes it usable, as a clause that starts with a verb.
    pub fn how_to_configure(&self) -> String {
        let login = format!("run `chatcli auth login {}`", self.name.to_lowercase());
        let key = self.keys.first().map_or("", |key| key.name);
        match self.without_key {
            WithoutKey::Always { switch } => format!("set {switch}=true"),
            WithoutKey::AwsSignature => format!(
                "set {key}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or {} and \
                 AWS_PROFILE, or {login}",
                self.variable("REGION")
            ),
            WithoutKey::TokenCommand { variable, default, switch } => {
                format!("set {switch}=true to use `{default}`, or set {variable} or {key}")
            }
            WithoutKey::Never | WithoutKey::OnOwnServer { .. } => format!("set {key} or {login}"),
        }
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Hash for Provider {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
