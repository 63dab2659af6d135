//! A JSON file that a user has typed, read in parts so that a fault in one is told with its line.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

/// The members of an object, each still unread.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// The text is valid JSON. Its comments and trailing commas are blanks, so its lines are the file's.
pub struct TypedJson(String);

impl TypedJson {
    pub fn new(typed: String) -> Result<Self, String> {
        let mut bytes = typed.clone().into_bytes();
        // What it cannot strip is left for the parser, whose error has a line.
        let _ = json_strip_comments::strip_slice(&mut bytes);
        // It blanks the line ends within a block comment too.
        for at in memchr::memchr_iter(b'\n', typed.as_bytes()) {
            bytes[at] = b'\n';
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if text.trim().is_empty() {
            text = "{}".to_owned();
        }
        match serde_json::from_str::<&RawValue>(&text) {
            Ok(_) => Ok(Self(text)),
            Err(error) => Err(format!("not valid JSON: {error}")),
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The members of the top-level object.
    pub fn members(&self) -> Result<Members<'_>, String> {
        serde_json::from_str(&self.0).map_err(|_| "line 1: the file must hold an object".to_owned())
    }

    /// The member of the top-level object that has this key, in any letter case.
    pub fn member(&self, key: &str) -> Result<Option<&RawValue>, String> {
        let found = self.members()?.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
        Ok(found.map(|(_, value)| value).filter(|value| value.get() != "null"))
    }

    /// Reads a part of this text. The error begins with its line.
    pub fn read<'a, T: Deserialize<'a>>(&self, part: &'a RawValue) -> Result<T, String> {
        serde_json::from_str(part.get()).map_err(|error| {
            let line = line_of(&self.0, part) + error.line().saturating_sub(1);
            let words = error.to_string();
            let cause = words.rsplit_once(" at line ").map_or(&*words, |(cause, _)| cause);
            format!("line {line}: {cause}")
        })
    }

    /// Puts the line of a part before what is wrong with it.
    pub fn fault(&self, part: &RawValue, cause: impl std::fmt::Display) -> String {
        format!("line {}: {cause}", line_of(&self.0, part))
    }
}

/// The line on which a part begins. It must have been parsed from this very text.
pub fn line_of(text: &str, part: &RawValue) -> usize {
    let offset = part.get().as_ptr().addr().saturating_sub(text.as_ptr().addr());
    let before = text.as_bytes().get(..offset).unwrap_or_default();
    1 + memchr::memchr_iter(b'\n', before).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_has_the_line_of_the_file_whatever_its_comments() {
        let text = "{ /* one\n two */\n // three\n \"List\": [1,\n \"a//b\",],\n}";
        let json = TypedJson::new(text.into()).unwrap();
        let list = json.member("list").unwrap().unwrap();
        let fault = json.read::<Vec<u8>>(list).unwrap_err();
        assert_eq!(fault, "line 5: invalid type: string \"a//b\", expected u8");
    }
}
