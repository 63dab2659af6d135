//! Reads DuckDuckGo's page of results, which is made for people.

use url::Url;

use super::found::Found;
use super::tokens::{self, Token};

enum Field {
    Title,
    Snippet,
}

pub fn results(html: &str) -> Result<Vec<Found>, String> {
    let mut results: Vec<Found> = Vec::new();
    let mut open_field = None;
    tokens::read(html, |token| match token {
        Token::Open(tag) if tag.has_class("result__a") => {
            results.push(Found { url: target_of(&tag.href), ..Found::default() });
            open_field = Some(Field::Title);
        }
        Token::Open(tag) if tag.has_class("result__snippet") => open_field = Some(Field::Snippet),
        Token::Close("a" | "div" | "td") => open_field = None,
        Token::Text(text) => match (&open_field, results.last_mut()) {
            (Some(Field::Title), Some(found)) => found.title += text,
            (Some(Field::Snippet), Some(found)) => found.snippet += text,
            _ => {}
        },
        _ => {}
    });
    // A challenge for robots comes with status 200 too, so only the page's own word counts as "none".
    let says_none =
        || ["no-result", "no results"].iter().any(|words| html.to_lowercase().contains(words));
    if results.is_empty() && !says_none() {
        return Err("it sent no list of results, so it is probably blocking automatic searches; \
                    try later, or ask the user to set up another engine with /websearch"
            .into());
    }
    results.retain(|found| !found.url.contains("duckduckgo.com/y.js"));
    Ok(results)
}

/// A result's link leads to a redirect, which holds the real address as `uddg`.
fn target_of(href: &str) -> String {
    let Ok(link) = Url::parse("https://duckduckgo.com").and_then(|base| base.join(href)) else {
        return href.to_owned();
    };
    let target = link.query_pairs().find(|(key, _)| key == "uddg");
    target.map_or_else(|| link.to_string(), |(_, target)| target.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_list_is_told_from_a_challenge() {
        assert!(
            results("<div class='no-results'>Nothing.</div>").is_ok_and(|found| found.is_empty())
        );
        assert!(results("<form id='challenge-form'>Are you human?</form>").is_err());
    }
}
