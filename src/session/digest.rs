//! A short name for some content, which is the same in every process and release.

use std::fmt;

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// The first half of a SHA-256 sum, in hexadecimal.
///
/// It names a file of the archive, so one that comes from a session's file is checked first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Digest(String);

impl Digest {
    pub const DIGITS: usize = 32;

    pub fn of<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Self {
        let mut sum = Context::new(&SHA256);
        for piece in pieces {
            // The length keeps apart two lists that hold the same text in other pieces.
            sum.update(&(piece.len() as u64).to_le_bytes());
            sum.update(piece.as_bytes());
        }
        Self(hex::encode(&sum.finish().as_ref()[..Self::DIGITS / 2]))
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.len() == Self::DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text))
        } else {
            Err("a name in the archive is not 32 hexadecimal digits")
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_into_pieces_counts() {
        assert_eq!(Digest::of(["ab", "c"]), Digest::of(["ab", "c"]));
        assert_ne!(Digest::of(["ab", "c"]), Digest::of(["a", "bc"]));
    }

    #[test]
    fn a_path_is_no_digest() {
        assert!(Digest::try_from(Digest::of(["a"]).to_string()).is_ok());
        assert!(Digest::try_from(format!("../{}", "a".repeat(29))).is_err());
    }
}
