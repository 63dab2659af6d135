//! Takes the text of a session's file apart into its keys and its messages, in one pass over it.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Serde cannot derive this, since a flattened map does not take raw values.
#[derive(Default)]
pub(super) struct TopLevel<'a> {
    /// The messages from before the last compaction.
    pub earlier: Vec<&'a RawValue>,
    pub current: Vec<&'a RawValue>,
    /// Every other key, with its value unread.
    pub keys: BTreeMap<String, &'a RawValue>,
}

impl<'de> Deserialize<'de> for TopLevel<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(TopLevelVisitor)
    }
}

struct TopLevelVisitor;

impl<'de> Visitor<'de> for TopLevelVisitor {
    type Value = TopLevel<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a saved session")
    }

    fn visit_map<Map: MapAccess<'de>>(self, mut map: Map) -> Result<Self::Value, Map::Error> {
        let mut top = TopLevel::default();
        while let Some(key) = map.next_key::<String>()? {
            // Go writes `null` for an empty list.
            match key.as_str() {
                "acp_earlier" => top.earlier = map.next_value::<Option<_>>()?.unwrap_or_default(),
                "chat_history" => top.current = map.next_value::<Option<_>>()?.unwrap_or_default(),
                _ => _ = top.keys.insert(key, map.next_value()?),
            }
        }
        Ok(top)
    }

    /// The original once wrote nothing but the list of messages.
    fn visit_seq<List: SeqAccess<'de>>(self, list: List) -> Result<Self::Value, List::Error> {
        let current = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        Ok(TopLevel { current, ..TopLevel::default() })
    }
}
