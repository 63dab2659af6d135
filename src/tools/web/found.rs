//! One result of a web search.

use std::fmt;

use crate::text;

const MAX_CHARACTERS: usize = 500;

#[derive(Default)]
pub struct Found {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

impl fmt::Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts = [&self.title, &self.url, &self.snippet];
        formatter.write_str(&parts.map(|part| text::one_line(part, MAX_CHARACTERS)).join("\n"))
    }
}
