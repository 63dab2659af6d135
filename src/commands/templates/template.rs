//! One template file, in Markdown or TOML.

use serde::Deserialize;

use crate::knowledge;
use crate::text::{self, front_matter};
use crate::turn::Overrides;

/// A description or hint is kept short, since every session is sent all of them.
const MAX_LABEL_CHARS: usize = 500;

#[derive(Default)]
pub struct Template {
    pub name: Option<String>,
    pub about: String,
    pub hint: Option<String>,
    pub body: String,
    pub overrides: Overrides,
}

impl Template {
    pub fn markdown(file: &str) -> Result<Self, String> {
        let (keys, body) = front_matter::split(file).map_err(|error| error.to_string())?;
        let label = |key| keys.text(key).map(|value| text::one_line(&value, MAX_LABEL_CHARS));
        let allowed_tools = Some(keys.list("allowed-tools")).filter(|tools| !tools.is_empty());
        Ok(Self {
            name: label("name"),
            about: label("description").unwrap_or_default(),
            hint: label("argument-hint"),
            body: body.to_owned(),
            overrides: Overrides {
                choice: knowledge::choice_in(&keys),
                allowed_tools,
                ..Overrides::default()
            },
        })
    }

    pub fn toml(file: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Keys {
            prompt: String,
            #[serde(default)]
            description: String,
        }
        // The original takes `"""` literally, so its users' files hold escapes such as `\d`.
        let literally = |error| toml::from_str(&file.replace(r#"""""#, "'''")).map_err(|_| error);
        let keys: Keys =
            toml::from_str(file).or_else(literally).map_err(|error: toml::de::Error| {
                let before = text::head(file, error.span().unwrap_or_default().start);
                format!("invalid TOML at line {}: {}", before.split('\n').count(), error.message())
            })?;
        if keys.prompt.trim().is_empty() {
            return Err("its `prompt` is blank".into());
        }
        let about = text::one_line(&keys.description, MAX_LABEL_CHARS);
        Ok(Self { about, body: keys.prompt.trim().to_owned(), ..Self::default() })
    }
}
