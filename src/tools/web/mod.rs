//! `web_fetch` and `web_search`.

mod duckduckgo;
mod engines;
mod fetch;
mod found;

mod html;
mod page;
mod request;
mod search;
mod tokens;

pub use engines::Backend;
pub use fetch::WebFetch;
pub use request::{address, send};
pub use search::WebSearch;
