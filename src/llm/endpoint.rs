//! Where a provider's requests go, and in which wire format.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use url::Url;

use crate::config::setup::Setup;
use crate::providers::{AddressForm, Routing, Wire, WithoutKey};

/// The characters that are escaped in one segment of a path.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@');
const CHAT: &str = "/chat/completions";
const RESPONSES: &str = "/responses";

#[derive(Clone)]
pub(super) struct Endpoint {
    pub wire: Wire,
    pub url: Url,
    /// The variable that sets the address, for error messages to name.
    pub variable: &'static str,
    /// Whether the user chose the address, so that the server may not be the provider's.
    pub is_custom: bool,
    /// The path that the API's other routes start with. It is `None` where we know of none.
    root: Option<String>,
}

/// What the route depends on, besides the provider's variables.
#[derive(Default)]
pub(super) struct Target<'a> {
    pub model: &'a str,
    /// The AWS region, which is empty for other providers.
    pub region: &'a str,
    pub is_claude: bool,
    pub needs_responses: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error("{variable} is not an http or https URL. Write it like {example}.")]
    NotAUrl { variable: &'static str, example: String },
    #[error("{variable} is not set. Set it to {meaning}.")]
    Unset { variable: &'static str, meaning: &'static str },
    #[error("{0} is not the name of a location. Write it like us-east5 or global.")]
    NotALocation(&'static str),
}

/// An address as the user or the table gives it, before a route is added.
struct Address {
    url: Url,
    variable: &'static str,
    form: AddressForm,
    is_custom: bool,
}

impl Endpoint {
    pub fn new(setup: Setup, target: &Target) -> Result<Self, AddressError> {
        let provider = setup.provider;
        let own_url = provider.url.replace("{region}", target.region);
        let (wire, address) = match provider.routing {
            Routing::Azure { version_variable } => return azure(setup, target, version_variable),
            Routing::Vertex { project_variables, location_variables } => {
                return vertex(setup, target, project_variables, location_variables);
            }
            Routing::ResponsesAtVendor { switch, url_variable } => {
                responses_or_chat(setup, setup.switch(switch), url_variable)?
            }
            Routing::MessagesOnRequest { variable, url }
                if setup
                    .config
                    .var(variable)
                    .is_some_and(|v| v.eq_ignore_ascii_case("anthropic")) =>
            {
                (Wire::Messages, Address::of(setup, url)?)
            }
            Routing::ByModel if target.needs_responses => {
                (Wire::Responses, Address::of(setup, &own_url)?)
            }
            _ => (provider.wire, Address::of(setup, &own_url)?),
        };
        Ok(address.with_route(wire, target.model))
    }

    /// The URL of another route of the same API.
    pub fn beside(&self, route: &str) -> Option<Url> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", self.root.as_ref()?));
        url.set_query(None);
        Some(url)
    }

    /// The URL without the user name, password and query, which may hold a key.
    pub fn shown(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    /// Whether the URL is one of Azure's, whichever provider's variable holds it.
    pub fn is_azure(&self) -> bool {
        has_api_version(&self.url) || self.url.domain().is_some_and(|d| d.ends_with(".azure.com"))
    }
}

impl Address {
    /// The strongest address that the user set, else `default`.
    fn of(setup: Setup, default: &str) -> Result<Self, AddressError> {
        match setup.address() {
            Some((variable, given)) => Self::given(variable.name, variable.form, given, default),
            None => {
                let variable = &setup.provider.addresses[0];
                let address = Self::given(variable.name, variable.form, default, default)?;
                Ok(Self { is_custom: false, ..address })
            }
        }
    }

    fn given(
        variable: &'static str,
        form: AddressForm,
        text: &str,
        default: &str,
    ) -> Result<Self, AddressError> {
        let url = match form {
            AddressForm::Host => complete_host(text, default),
            AddressForm::Origin => complete_origin(text, default),
            AddressForm::Endpoint | AddressForm::Base => Url::parse(text).ok(),
        };
        match url {
            Some(url) if ["http", "https"].contains(&url.scheme()) => {
                Ok(Self { url, variable, form, is_custom: true })
            }
            _ => Err(AddressError::NotAUrl { variable, example: default.to_owned() }),
        }
    }

    fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// The path without the first of these endings that it has.
    fn path_without(&self, endings: &[&str]) -> String {
        let path = self.path();
        endings.iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path).to_owned()
    }

    fn path_before(&self, route: &str) -> String {
        self.path().split_once(route).map_or(self.path(), |(root, _)| root).to_owned()
    }

    fn with_route(self, wire: Wire, model: &str) -> Endpoint {
        let path = self.path();
        let wire =
            if wire == Wire::Chat && path.ends_with(RESPONSES) { Wire::Responses } else { wire };
        let model = segment(model.trim_start_matches("models/"));
        let root = match wire {
            Wire::Chat | Wire::Responses
                if path.is_empty() && self.form == AddressForm::Endpoint =>
            {
                "/v1".to_owned()
            }
            Wire::Chat | Wire::Responses => {
                self.path_without(&[CHAT, RESPONSES, "/text/chatcompletion_v2"])
            }
            Wire::Messages => self.path_without(&["/v1/messages", "/v1"]) + "/v1",
            Wire::Gemini if path.ends_with("Content") => self.path_before("/models/"),
            Wire::Gemini if path.is_empty() || self.lacks_version() => format!("{path}/v1beta"),
            Wire::Gemini => self.path_without(&["/models"]),
            Wire::Ollama => self.path_without(&["/api/chat", "/api", "/v1"]) + "/api",
            Wire::Converse if path.contains("/converse") => self.path_before("/model/"),
            Wire::Converse => path.to_owned(),
        };
        let full_path = match wire {
            Wire::Chat | Wire::Responses if self.is_whole_route() => self.url.path().to_owned(),
            Wire::Chat => format!("{root}{CHAT}"),
            Wire::Responses => format!("{root}{RESPONSES}"),
            Wire::Messages => format!("{root}/messages"),
            Wire::Gemini => format!("{root}/models/{model}:streamGenerateContent"),
            Wire::Ollama => format!("{root}/chat"),
            Wire::Converse => format!("{root}/model/{model}/converse-stream"),
        };
        // Bedrock lists its models at another host.
        self.with_path(wire, &full_path, (wire != Wire::Converse).then_some(root))
    }

    /// Whether it is a base to which the vendor's SDK would add the API's version.
    fn lacks_version(&self) -> bool {
        self.form == AddressForm::Base && !ends_in_version(self.path())
    }

    /// Whether the user gave a route of the server's own, which is then used as it stands.
    fn is_whole_route(&self) -> bool {
        let path = self.path();
        let is_base = path.is_empty() || ends_in_version(path);
        self.form == AddressForm::Endpoint && !is_base && !path.ends_with(CHAT)
    }

    fn with_path(mut self, wire: Wire, path: &str, root: Option<String>) -> Endpoint {
        self.url.set_path(path);
        if wire == Wire::Gemini {
            self.url.query_pairs_mut().append_pair("alt", "sse");
        }
        Endpoint { wire, url: self.url, variable: self.variable, is_custom: self.is_custom, root }
    }
}

fn responses_or_chat(
    setup: Setup,
    wants_responses: Option<bool>,
    responses_variable: &'static str,
) -> Result<(Wire, Address), AddressError> {
    let provider = setup.provider;
    let has_original_address = setup.address().is_some_and(|(variable, _)| variable.is_original);
    if let Some(given) = setup.responses_address()
        && wants_responses.unwrap_or(!has_original_address)
    {
        let example = provider.url.replace(CHAT, RESPONSES);
        let address = Address::given(responses_variable, AddressForm::Endpoint, given, &example)?;
        return Ok((Wire::Responses, address));
    }
    let address = Address::of(setup, provider.url)?;
    let is_vendor = match (provider.without_key, address.url.domain()) {
        (WithoutKey::OnOwnServer { vendor_domain }, Some(domain)) => {
            domain.ends_with(vendor_domain)
        }
        _ => false,
    };
    if wants_responses.unwrap_or(is_vendor && !has_original_address) {
        Ok((Wire::Responses, address))
    } else {
        Ok((Wire::Chat, address))
    }
}

/// Azure has two forms: `/openai/v1/...` with the deployment as the model, and the older
/// `/openai/deployments/NAME/...?api-version=...`. The user may give any part of either.
fn azure(
    setup: Setup,
    target: &Target,
    version_variable: &'static str,
) -> Result<Endpoint, AddressError> {
    const EXAMPLE: &str = "https://NAME.openai.azure.com";
    let mut address = Address::of(setup, EXAMPLE)?;
    if !address.is_custom {
        let meaning = "your resource's address, such as https://NAME.openai.azure.com";
        return Err(AddressError::Unset { variable: address.variable, meaning });
    }
    let version = setup.config.var(version_variable);
    let path = address.path();
    let resource = address.path_without(&["/openai"]);
    let (wire, path) = if path.ends_with(RESPONSES) {
        (Wire::Responses, path.to_owned())
    } else if path.ends_with(CHAT) {
        (Wire::Chat, path.to_owned())
    } else if path.contains("/deployments/") {
        (Wire::Chat, format!("{path}{CHAT}"))
    } else if ends_in_version(path) {
        (Wire::Responses, format!("{path}{RESPONSES}"))
    } else if version.is_some() || has_api_version(&address.url) {
        (Wire::Chat, format!("{resource}/openai/deployments/{}{CHAT}", segment(target.model)))
    } else {
        (Wire::Responses, format!("{resource}/openai/v1{RESPONSES}"))
    };
    if !path.contains("/v1/") && !has_api_version(&address.url) {
        let meaning = "an API version, such as 2025-04-01-preview, which this form of URL needs";
        let version = version.ok_or(AddressError::Unset { variable: version_variable, meaning })?;
        address.url.query_pairs_mut().append_pair("api-version", version);
    }
    // Azure lists the models that could be deployed, and not the user's deployments.
    Ok(address.with_path(wire, &path, None))
}

fn vertex(
    setup: Setup,
    target: &Target,
    project_variables: &[&'static str],
    location_variables: &[&'static str],
) -> Result<Endpoint, AddressError> {
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|name| Some((*name, setup.config.var(name)?)))
    };
    let (_, project) = first_set(project_variables).ok_or(AddressError::Unset {
        variable: project_variables[0],
        meaning: "the id of your Google Cloud project",
    })?;
    let (variable, location) = first_set(location_variables).unwrap_or(("", "global"));
    // It becomes part of a host name.
    if !location.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(AddressError::NotALocation(variable));
    }
    let own_url = match location {
        "global" => setup.provider.url.to_owned(),
        "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
        _ => format!("https://{location}-aiplatform.googleapis.com"),
    };
    let address = Address::of(setup, &own_url)?;
    let version = if address.lacks_version() { "/v1" } else { "" };
    let (wire, publisher, method) = if target.is_claude {
        (Wire::Messages, "anthropic", "streamRawPredict")
    } else {
        (Wire::Gemini, "google", "streamGenerateContent")
    };
    let path = format!(
        "{}{version}/projects/{}/locations/{location}/publishers/{publisher}/models/{}:{method}",
        address.path(),
        segment(project),
        segment(target.model),
    );
    Ok(address.with_path(wire, &path, None))
}

fn segment(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, SEGMENT)
}

fn has_api_version(url: &Url) -> bool {
    url.query_pairs().any(|(name, _)| name == "api-version")
}

/// A path such as `/v1`, `/v1beta` or `/v1/openai` is what other programs call the base URL.
fn ends_in_version(path: &str) -> bool {
    let last = path.trim_end_matches("/openai").rsplit('/').next().unwrap_or_default();
    last.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn complete_origin(text: &str, default: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    if url.path() == "/" {
        url.set_path(Url::parse(default).ok()?.path());
    }
    Some(url)
}

/// Reads a host as Ollama does. The same variable tells its server where to listen, so it may name
/// every interface, or only a port.
fn complete_host(text: &str, default: &str) -> Option<Url> {
    let mut url = if text.contains("://") {
        Url::parse(text).ok()?
    } else {
        let host = if text.starts_with(':') { "localhost" } else { "" };
        let mut url = Url::parse(&format!("http://{host}{text}")).ok()?;
        let after_host = text.rsplit(']').next()?;
        if !after_host.contains(':') {
            url.set_port(Url::parse(default).ok()?.port()).ok()?;
        }
        url
    };
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        url.set_host(Some("localhost")).ok()?;
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_read_as_ollama_reads_it() {
        let cases = [
            ("0.0.0.0", "http://localhost:11434/"),
            (":9000", "http://localhost:9000/"),
            ("box:80", "http://box/"),
            ("[::1]", "http://[::1]:11434/"),
            ("https://box/ollama", "https://box/ollama"),
        ];
        for (text, url) in cases {
            let read = complete_host(text, "http://localhost:11434").map(String::from);
            assert_eq!(read.as_deref(), Some(url));
        }
    }
}
