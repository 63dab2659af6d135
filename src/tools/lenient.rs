//! Reads arguments as models really write them: numbers in quotes, nulls for what is left out,
//! lists as JSON text. The type that is asked for decides how a value is read.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Value};

pub struct Parsed<Args> {
    pub arguments: Args,
    /// The names that the model gave and the type has no field for. The caller must report them.
    pub unknown: Vec<String>,
}

pub fn parse<Args: DeserializeOwned>(arguments: &Value) -> Result<Parsed<Args>, String> {
    let unknown = RefCell::default();
    let reader = Lenient { name: "arguments", value: arguments, unknown: &unknown };
    let arguments =
        Args::deserialize(reader).map_err(|error| format!("Invalid arguments: {error}."))?;
    Ok(Parsed { arguments, unknown: unknown.into_inner() })
}

/// An object for which a model may give its main text alone. An untagged enum would hide the
/// object's unknown names from `parse`.
pub struct TextOr<T>(pub T);

impl<'de, T: Deserialize<'de> + From<String>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de> + From<String>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or an object")
            }

            fn visit_str<E>(self, text: &str) -> Result<T, E> {
                Ok(text.to_owned().into())
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

#[derive(Clone, Copy)]
struct Lenient<'a> {
    /// The argument that the value belongs to, for messages.
    name: &'a str,
    value: &'a Value,
    unknown: &'a RefCell<Vec<String>>,
}

impl Lenient<'_> {
    fn wrong_type(self, expected: &str) -> Error {
        Error::custom(format!("`{}` must be of type {expected}", self.name))
    }

    fn note_unknown(self, name: &str) {
        let mut unknown = self.unknown.borrow_mut();
        if !unknown.iter().any(|noted| noted == name) {
            unknown.push(name.to_owned());
        }
    }

    /// The list or object that a string holds as JSON text, if it holds one.
    fn unquoted(self) -> Option<Value> {
        let inner: Value = serde_json::from_str(self.value.as_str()?).ok()?;
        (inner.is_array() || inner.is_object()).then_some(inner)
    }
}

impl<'de> IntoDeserializer<'de, Error> for Lenient<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Reads every width of integer in the same way. The visitor checks that the number fits.
macro_rules! forward_to_i64 {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.deserialize_i64(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(given) = self.value.as_object() else {
            return self.value.clone().deserialize_any(visitor);
        };
        let fields =
            given.iter().map(|(name, value)| (name.as_str(), Lenient { name, value, ..self }));
        MapDeserializer::new(fields).deserialize_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.value.is_null() {
            self.note_unknown(self.name);
        }
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let flag = match self.value {
            Value::String(text) => text.trim().to_lowercase().parse().ok(),
            other => other.as_bool(),
        };
        visitor.visit_bool(flag.ok_or_else(|| self.wrong_type("boolean"))?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = match self.value {
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        let number = number.ok_or_else(|| self.wrong_type("integer"))?;
        let out_of_range = |_: Error| Error::custom(format!("`{}` is out of range", self.name));
        visitor.visit_i64(number as i64).map_err(out_of_range)
    }

    forward_to_i64! { deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.value.as_str().ok_or_else(|| self.wrong_type("string"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let unquoted = self.unquoted();
        let items = unquoted.as_ref().unwrap_or(self.value).as_array();
        let items = items.ok_or_else(|| self.wrong_type("array"))?;
        SeqDeserializer::new(items.iter().map(|value| Lenient { value, ..self }))
            .deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let unquoted = self.unquoted();
        let given = unquoted.as_ref().unwrap_or(self.value).as_object();
        let given = given.ok_or_else(|| self.wrong_type("object"))?;
        let mut known = Vec::new();
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            // serde lists a field's aliases among the fields.
            if fields.contains(&name.as_str()) {
                known.push((name.as_str(), Lenient { name, value, ..self }));
            } else {
                self.note_unknown(name);
            }
        }
        MapDeserializer::new(known.into_iter()).deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let word = self.value.as_str().unwrap_or_default().trim().replace(['-', ' '], "_");
        match variants.iter().find(|variant| variant.eq_ignore_ascii_case(&word)) {
            Some(variant) => visitor.visit_enum((*variant).into_deserializer()),
            None => Err(Error::custom(format!(
                "`{}` must be one of {}, and not {}",
                self.name,
                variants.join(", "),
                crate::text::one_line(&self.value.to_string(), 80)
            ))),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 i128 u128 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct map
        identifier
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    #[serde(default)]
    struct Args {
        #[serde(alias = "offset")]
        start: Option<i64>,
        all: bool,
        items: Vec<Item>,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    struct Item {
        state: State,
    }

    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(rename_all = "snake_case")]
    enum State {
        InProgress,
    }

    #[test]
    fn values_in_quotes_are_read_under_any_alias() {
        let given =
            json!({"offset": " 12", "all": "True", "items": r#"[{"state": "In-Progress"}]"#});
        let parsed = parse::<Args>(&given).expect("the arguments are readable");
        let items = vec![Item { state: State::InProgress }];
        assert_eq!(parsed.arguments, Args { start: Some(12), all: true, items });
        assert!(parsed.unknown.is_empty());
    }

    #[test]
    fn unknown_names_are_collected_at_any_depth_unless_null() {
        let given = json!({"a": 1, "b": null, "items": [{"state": "in_progress", "c": 2}]});
        assert_eq!(parse::<Args>(&given).expect("the arguments are readable").unknown, ["a", "c"]);
    }

    #[test]
    fn a_wrong_type_names_its_argument() {
        let error = parse::<Args>(&json!({"start": "soon"})).err();
        assert_eq!(error.as_deref(), Some("Invalid arguments: `start` must be of type integer."));
    }
}
