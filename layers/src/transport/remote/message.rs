//! A message that passes through the bridge.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Error;

/// Any JSON-RPC message.
///
/// The bridge has to pass on members that it does not know, so it keeps the whole object and reads
/// only the parts that it needs, each as a type.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Message(Map<String, Value>);

/// What a [`Message`] is, judged by which members it has.
pub(super) enum MessageKind<'a> {
    Request { id: &'a Value, method: &'a str },
    Notification { method: &'a str },
    Response { id: &'a Value },
    Invalid,
}

impl Message {
    pub fn request(id: &str, method: &str, params: impl Serialize) -> Self {
        let members = [
            ("jsonrpc", "2.0".into()),
            ("id", id.into()),
            ("method", method.into()),
            ("params", to_value(params)),
        ];
        Self(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Makes the response that fails the request with this id.
    pub fn failure(id: Value, error: &Error) -> Self {
        let members = [("jsonrpc", "2.0".into()), ("id", id), ("error", to_value(error))];
        Self(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn kind(&self) -> MessageKind<'_> {
        match (self.id(), self.method()) {
            (Some(id), Some(method)) => MessageKind::Request { id, method },
            (None, Some(method)) => MessageKind::Notification { method },
            (Some(id), None) => MessageKind::Response { id },
            (None, None) => MessageKind::Invalid,
        }
    }

    pub fn id(&self) -> Option<&Value> {
        self.0.get("id")
    }

    pub fn set_id(&mut self, id: &str) {
        self.0.insert("id".into(), id.into());
    }

    /// Gives the method's name. One that is no string reads as empty, and the server will refuse it.
    pub fn method(&self) -> Option<&str> {
        self.0.get("method").map(|method| method.as_str().unwrap_or_default())
    }

    /// Reads the params as `T`, if they have that shape.
    pub fn params<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        self.member("params")
    }

    /// Reads the result as `T`, if it has that shape.
    pub fn result<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        self.member("result")
    }

    /// Reads the error as `T`, if it has that shape.
    pub fn error<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        self.member("error")
    }

    /// Gives the params of a request or a notification, or else the result of a response.
    pub fn body_mut(&mut self) -> Option<&mut Value> {
        let name = if self.0.contains_key("params") { "params" } else { "result" };
        self.0.get_mut(name)
    }

    /// Sets one member of `params._meta`, and keeps the others.
    pub fn set_meta(&mut self, name: &str, value: impl Serialize) {
        let mut params = take_object(&mut self.0, "params");
        let mut meta = take_object(&mut params, "_meta");
        meta.insert(name.into(), to_value(value));
        params.insert("_meta".into(), meta.into());
        self.0.insert("params".into(), params.into());
    }

    fn member<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Option<T> {
        T::deserialize(self.0.get(name).filter(|member| member.is_object())?).ok()
    }
}

/// The session that params or a result name, and the folder that they give it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Address {
    pub session_id: Option<String>,
    pub cwd: Option<String>,
}

/// Takes the object out of the member `name`. A member that is no object counts as an empty one.
fn take_object(holder: &mut Map<String, Value>, name: &str) -> Map<String, Value> {
    match holder.get_mut(name).map(Value::take) {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    }
}

/// The bridge's own types are all plain data, which cannot fail to become JSON.
fn to_value(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn setting_meta_keeps_every_other_member() {
        for (params, expected) in [
            (json!(null), json!({ "_meta": { "token": "t" } })),
            (json!({ "a": 1, "_meta": 7 }), json!({ "a": 1, "_meta": { "token": "t" } })),
            (json!({ "_meta": { "b": 2 } }), json!({ "_meta": { "b": 2, "token": "t" } })),
        ] {
            let mut message = Message::deserialize(json!({ "x": 0, "params": params })).unwrap();
            message.set_meta("token", "t");
            assert_eq!(json!(message), json!({ "x": 0, "params": expected }));
        }
    }
}
