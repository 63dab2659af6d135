//! Compares names as users mean them.

use unicode_normalization::UnicodeNormalization;

/// Gives what names are compared by. Neither case nor the way an accent is encoded tells two apart.
pub fn name_key(name: &str) -> String {
    name.nfc().flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_the_encoding_of_an_accent_do_not_count() {
        assert_eq!(name_key("CAFE\u{301}"), name_key("caf\u{e9}"));
        assert_ne!(name_key("cafe"), name_key("caf\u{e9}"));
    }
}
