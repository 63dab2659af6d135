//! Reads the members of a JSON-RPC message in one pass, without judging them.
//!
//! jsonrpsee's own envelopes do not fit ACP: they take a request with a negative id for a
//! notification, and reject a whole response over one extra member.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::json::mend_surrogates;

/// A member is `Some` if it is present, even as `null`.
#[derive(Default)]
pub(crate) struct Envelope<'a> {
    pub jsonrpc: Option<&'a RawValue>,
    pub id: Option<&'a RawValue>,
    pub method: Option<&'a RawValue>,
    pub params: Option<&'a RawValue>,
    pub result: Option<&'a RawValue>,
    pub error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    pub fn parse(frame: &'a [u8]) -> serde_json::Result<Self> {
        let mut envelope = Self::default();
        let mut json = serde_json::Deserializer::from_slice(frame);
        json.deserialize_map(&mut envelope)?;
        json.end().map(|()| envelope)
    }

    /// Reads the members that are whole in the first bytes of a message.
    pub fn parse_head(head: &'a [u8]) -> Self {
        let mut envelope = Self::default();
        _ = serde_json::Deserializer::from_slice(head).deserialize_map(&mut envelope);
        envelope
    }

    /// Gives the id, if it is a string, a number or null.
    pub fn valid_id(&self) -> Option<&'a RawValue> {
        self.id.filter(|id| !id.get().starts_with(['{', '[', 't', 'f']))
    }

    pub fn method(&self) -> Option<Cow<'a, str>> {
        text(self.method?)
    }
}

/// Gives the value as a string, if it is one.
pub(crate) fn text(value: &RawValue) -> Option<Cow<'_, str>> {
    let inside = value.get().strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') {
        return serde_json::from_str::<String>(value.get()).ok().map(Cow::Owned);
    }
    Some(inside.into())
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Member {
    Jsonrpc,
    Id,
    Method,
    Params,
    Result,
    Error,
    #[serde(other)]
    Unknown,
}

impl<'a> Visitor<'a> for &mut Envelope<'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(member) = map.next_key()? {
            let slot = match member {
                Member::Jsonrpc => &mut self.jsonrpc,
                Member::Id => &mut self.id,
                Member::Method => &mut self.method,
                Member::Params => &mut self.params,
                Member::Result => &mut self.result,
                Member::Error => &mut self.error,
                Member::Unknown => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            *slot = Some(map.next_value()?);
        }
        Ok(())
    }
}

/// Makes a frame fit to parse. A blank frame gives `None`.
pub(crate) fn clean(frame: &[u8]) -> Option<Cow<'_, [u8]>> {
    let frame = frame.strip_prefix("\u{feff}".as_bytes()).unwrap_or(frame).trim_ascii();
    (!frame.is_empty()).then(|| mend_surrogates(frame))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_member_differs_from_an_absent_one() {
        let message = Envelope::parse(br#"{"id":null,"other":[1],"method":"\u0061"}"#).unwrap();
        assert_eq!(message.valid_id().map(RawValue::get), Some("null"));
        assert_eq!(message.method().as_deref(), Some("a"));
        assert!(message.params.is_none());
    }

    #[test]
    fn a_message_that_is_cut_short_keeps_its_whole_members() {
        let message = Envelope::parse_head(br#"{"id":-7,"params":{"text":"cut he"#);
        assert_eq!(message.valid_id().map(RawValue::get), Some("-7"));
        assert!(message.params.is_none());
    }
}
