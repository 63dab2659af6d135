//! JSON that borrows its text, in both directions.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::llm::fault::Fault;

/// A request's body. A member that is `None` is left out.
pub enum Json<'a> {
    Absent,
    Bool(bool),
    Number(u64),
    Text(Cow<'a, str>),
    Value(&'a Value),
    Raw(&'a RawValue),
    List(Vec<Json<'a>>),
    Object(Vec<(&'static str, Json<'a>)>),
}

macro_rules! object {
    ($($key:tt: $value:expr),* $(,)?) => {
        $crate::llm::wire::Json::Object(vec![$(($key, $value.into())),*])
    };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// A list, or nothing in place of an empty one.
    pub fn some(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Vec<_> = items.into_iter().map(Into::into).collect();
        if items.is_empty() { Self::Absent } else { Self::List(items) }
    }

    /// Adds a member to an object.
    pub fn set(&mut self, key: &'static str, value: impl Into<Self>) {
        if let Self::Object(members) = self {
            members.push((key, value.into()));
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Json<'a> {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
conversions!(bool => Bool, u64 => Number, &'a str => Text, &'a String => Text, String => Text);
conversions!(Cow<'a, str> => Text, &'a Value => Value, &'a RawValue => Raw, Vec<Json<'a>> => List);

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => out.serialize_none(),
            Self::Bool(value) => value.serialize(out),
            Self::Number(value) => value.serialize(out),
            Self::Text(value) => value.serialize(out),
            Self::Value(value) => value.serialize(out),
            Self::Raw(value) => value.serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Object(members) => out.collect_map(
                members.iter().filter(|(_, v)| !matches!(v, Self::Absent)).map(|(k, v)| (k, v)),
            ),
        }
    }
}

pub fn parse<'a, T: Deserialize<'a>>(event: &'a str) -> Result<T, Fault> {
    serde_json::from_str(event).map_err(Fault::damage)
}

/// A count of tokens, 0 where it is missing.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A string of an event. Anything else in its place, as in an unknown event, reads as empty.
#[derive(Default)]
pub struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Lenient).map(Self)
    }
}

struct Lenient;

impl<'de> Visitor<'de> for Lenient {
    type Value = Cow<'de, str>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("text")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok("".into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| "".into())
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(members).map(|_| "".into())
    }
}
