//! Tells a stand-in for a key from a real one.
//!
//! Local model servers take any key, and sample `.env` files say where a key goes. Such values are
//! ordinary words, so masking them would garble the user's prompts and files.

/// A value with one of these words asks to be replaced, or says that it does not matter.
const TELLING_WORDS: &[&str] = &[
    "change",
    "changeit",
    "changeme",
    "dummy",
    "enter",
    "example",
    "fake",
    "fixme",
    "here",
    "ignored",
    "insert",
    "needed",
    "paste",
    "placeholder",
    "redacted",
    "replace",
    "replaceme",
    "required",
    "sample",
    "tbd",
    "todo",
    "unused",
    "your",
    "yours",
];

/// A value that is made of these words alone says nothing that could be secret.
const EMPTY_WORDS: &[&str] = &[
    "abc123",
    "access",
    "ant",
    "anthropic",
    "any",
    "anything",
    "api",
    "apikey",
    "cpp",
    "default",
    "demo",
    "dev",
    "development",
    "empty",
    "generation",
    "key",
    "llama",
    "lm",
    "local",
    "mock",
    "my",
    "no",
    "none",
    "not",
    "null",
    "ollama",
    "openai",
    "password",
    "proj",
    "real",
    "secret",
    "server",
    "set",
    "sk",
    "some",
    "string",
    "studio",
    "test",
    "text",
    "the",
    "token",
    "unset",
    "used",
    "value",
    "vllm",
    "webui",
];

/// No provider issues a key this short that is only letters. It is a name, such as `koboldcpp`.
const LONGEST_NAME: usize = 12;

pub(super) fn is_placeholder(value: &str) -> bool {
    let words = words(value);
    let is_filler = |word: &String| {
        EMPTY_WORDS.contains(&word.as_str()) || is_one_character(word) || is_counting(word)
    };
    if words.iter().all(is_filler) {
        return true;
    }
    if !words.iter().all(|word| is_filler(word) || is_plain_word(word)) {
        return false;
    }
    let is_marked = value.starts_with(['<', '[', '{']) || value.starts_with("${");
    let is_name = value.len() <= LONGEST_NAME && words.iter().all(|word| is_plain_word(word));
    is_marked || is_name || words.iter().any(|word| TELLING_WORDS.contains(&word.as_str()))
}

/// Splits a value at its punctuation and at the humps of `camelCase`, and gives the parts in lower
/// case.
fn words(value: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in value.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_plain_word(word: &str) -> bool {
    word.len() <= 14 && word.chars().all(char::is_alphabetic)
}

/// Whether a word is like `xxxxxxxx` or `0000`.
fn is_one_character(word: &str) -> bool {
    word.chars().all(|character| word.starts_with(character))
}

/// Whether a word is like `1234`.
fn is_counting(word: &str) -> bool {
    "1234567890".starts_with(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stand_ins_of_each_kind_are_placeholders() {
        let placeholders = "lm-studio lmstudio koboldcpp not-needed sk-no-key-required dummy-key \
            your_api_key_here YOUR-OPENAI-API-KEY YourStripeKeyHere <maps-subscription-key> \
            ${STRIPE_SIGNING_KEY} sk-xxxxxxxxxxxxxxxxxxxxxxxx sk-proj-... ******** changeme \
            change-this-in-production sk-12345678 token-abc123 sk-111111111111111111111111 \
            00000000-0000-0000-0000-000000000000 test-api-key text-generation-webui";
        for value in placeholders.split(' ') {
            assert!(is_placeholder(value), "{value}");
        }
    }

    #[test]
    fn issued_keys_and_chosen_passphrases_are_not() {
        let secrets = "sk-proj-Zk3vQ9xLm2Tp8RwYb7Nc sk-test-4eC39HqLyjWDarjtT1zd your-7f3a91c2d4e5 \
            3f2b8c1e-7a54-4d09-9c6e-51d0a7b4e8f2 qWhZkRtYbNmLpXvCdFgJ zkqvhwptbnmrlxcdfgjs \
            correct-horse-battery-staple Summer2024! 83749201 xai-9f2b";
        for value in secrets.split(' ') {
            assert!(!is_placeholder(value), "{value}");
        }
    }
}
