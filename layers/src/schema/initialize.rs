//! What each side says of itself in `initialize`.

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The params of `initialize`. Every member may be absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InitializeRequest {
    pub protocol_version: Option<u64>,
    #[serde(deserialize_with = "or_default")]
    pub client_capabilities: ClientCapabilities,
    #[serde(deserialize_with = "or_default")]
    pub client_info: Option<Implementation>,
}

/// The name and version of a client or an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Implementation {
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub version: String,
}

/// The result of `initialize` for an agent that offers only what every agent must.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InitializeResponse {
    pub protocol_version: u16,
    pub agent_info: Implementation,
}

impl InitializeResponse {
    /// Makes the response of an agent that speaks version 1 of the protocol.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        let agent_info = Implementation { name: name.into(), version: version.into() };
        Self { protocol_version: 1, agent_info }
    }
}

/// What a client offers. A member that is absent or malformed counts as not offered, and does not
/// affect the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "WireCapabilities")]
#[non_exhaustive]
pub struct ClientCapabilities {
    /// The client serves `fs/read_text_file`.
    pub read_text_file: bool,
    /// The client serves `fs/write_text_file`.
    pub write_text_file: bool,
    /// The client serves the `terminal/*` methods.
    pub terminal: bool,
    /// The client shows forms; see [`Permissions::fill_form`](crate::Permissions::fill_form).
    pub forms: bool,
    /// The client shows notices apart from the agent's messages.
    pub notices: bool,
    /// The client shows a compaction as an item of its own.
    pub compaction: bool,
    /// The client takes [`Update::PlanUpdate`](super::Update::PlanUpdate) in place of `plan`.
    pub plan_updates: bool,
    /// The client shows a [`Subagent`](crate::Subagent) as a child session.
    pub subagents: bool,
    /// The client can send the user to a web page; see
    /// [`Permissions::show_page`](crate::Permissions::show_page).
    pub pages: bool,
    /// The client can run a login command in a terminal.
    pub terminal_auth: bool,
    /// The client can do the same, but says so in `_meta`, as clients did before the protocol had it.
    pub legacy_terminal_auth: bool,
}

/// The capabilities as the protocol nests them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCapabilities {
    #[serde(deserialize_with = "or_default")]
    fs: WireGroup,
    terminal: Offered,
    plan: Offered,
    subagents: Offered,
    #[serde(deserialize_with = "or_default")]
    elicitation: WireGroup,
    #[serde(deserialize_with = "or_default")]
    session: WireGroup,
    #[serde(deserialize_with = "or_default")]
    auth: WireGroup,
    #[serde(rename = "_meta", deserialize_with = "or_default")]
    meta: WireGroup,
}

/// The members that we read from any of the nested objects. Each object has only its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireGroup {
    read_text_file: Offered,
    write_text_file: Offered,
    form: Offered,
    url: Offered,
    notices: Offered,
    compaction: Offered,
    terminal: Offered,
    #[serde(rename = "terminal-auth")]
    terminal_auth: Offered,
}

/// The protocol marks some offers with `true` and others with an object, so both are taken.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
struct Offered(bool);

impl From<Value> for Offered {
    fn from(value: Value) -> Self {
        Self(matches!(value, Value::Bool(true) | Value::Object(_)))
    }
}

impl From<WireCapabilities> for ClientCapabilities {
    fn from(wire: WireCapabilities) -> Self {
        Self {
            read_text_file: wire.fs.read_text_file.0,
            write_text_file: wire.fs.write_text_file.0,
            terminal: wire.terminal.0,
            forms: wire.elicitation.form.0,
            notices: wire.session.notices.0,
            compaction: wire.session.compaction.0,
            plan_updates: wire.plan.0,
            subagents: wire.subagents.0,
            pages: wire.elicitation.url.0,
            terminal_auth: wire.auth.terminal.0,
            legacy_terminal_auth: wire.meta.terminal_auth.0,
        }
    }
}

/// Reads a member of the wrong shape as if it were absent.
fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    match Value::deserialize(deserializer)? {
        // serde would fill a struct's fields from an array, by position.
        Value::Array(_) => Ok(T::default()),
        value => Ok(T::deserialize(value).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(capabilities: Value) -> ClientCapabilities {
        let request = json!({ "clientCapabilities": capabilities, "clientInfo": 7 });
        InitializeRequest::deserialize(request).unwrap().client_capabilities
    }

    #[test]
    fn an_offer_is_true_or_an_object() {
        let offered = read(json!({
            "fs": { "readTextFile": true, "writeTextFile": false },
            "elicitation": { "form": {} },
            "_meta": { "terminal-auth": true },
        }));
        let expected = ClientCapabilities {
            read_text_file: true,
            forms: true,
            legacy_terminal_auth: true,
            ..ClientCapabilities::default()
        };
        assert_eq!(offered, expected);
    }

    #[test]
    fn a_malformed_member_costs_only_itself() {
        let offered = read(json!({ "fs": [true], "auth": null, "session": 1, "terminal": true }));
        assert_eq!(offered, ClientCapabilities { terminal: true, ..ClientCapabilities::default() });
        for nonsense in [json!(null), json!("all"), json!([{}, true])] {
            assert_eq!(read(nonsense), ClientCapabilities::default());
        }
    }
}
