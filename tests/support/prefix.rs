//! Between compactions, each request must begin with the whole of the one before it. Otherwise a
//! provider's cache is lost, and with it the validity of signed reasoning.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::{Conversation, Item};

/// The requests that were answered. A request does not name its thread, so they are kept by what
/// the model had said in them, and the next request of a thread repeats that.
#[derive(Default)]
pub struct Prefixes(HashMap<u64, Vec<Prefix>>);

/// A request, with a hash in place of each of its parts.
struct Prefix {
    system: u64,
    tools: u64,
    items: Vec<u64>,
}

impl Prefixes {
    /// Remembers the request, and says how it departs from the one before it, if it does.
    pub fn check(&mut self, request: &Conversation) -> Result<(), String> {
        let prefix = Prefix::of(request);
        let verdict = match self.before_last_reply(request) {
            Some(earlier) if !earlier.iter().any(|it| it.departure(&prefix).is_none()) => {
                let part = earlier.last().and_then(|it| it.departure(&prefix)).unwrap_or_default();
                Err(format!(
                    "a request does not begin with the one before it: {part} changed. If that is \
                     meant, call `Model::allow_new_beginning` first. It ends in {:.300}",
                    format!("{:?}", request.items.last())
                ))
            }
            _ => Ok(()),
        };
        self.0.entry(thread_key(request, &request.items)).or_default().push(prefix);
        verdict
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// The requests that the last reply in `request` may have answered.
    fn before_last_reply(&self, request: &Conversation) -> Option<&Vec<Prefix>> {
        let reply_end = request.items.iter().rposition(is_from_model)?;
        let asked = request.items[..reply_end].iter().rposition(|item| !is_from_model(item))?;
        self.0.get(&thread_key(request, &request.items[..=asked]))
    }
}

impl Prefix {
    fn of(request: &Conversation) -> Self {
        // The tools of an MCP server join when it has started, or when the model looks them up.
        let own = request.tools.iter().filter(|tool| !tool.name.contains("mcp_"));
        let tools: Vec<_> = own.map(|tool| (&tool.name, &tool.description, &tool.schema)).collect();
        Self {
            system: hash(&request.system),
            tools: hash(tools),
            items: request.items.iter().map(hash).collect(),
        }
    }

    /// Names the first part of this request that `next` does not repeat.
    fn departure(&self, next: &Self) -> Option<String> {
        if self.tools != next.tools {
            return Some("the tools".to_owned());
        }
        if self.system != next.system {
            return Some("the system prompt".to_owned());
        }
        let changed =
            (0..self.items.len()).find(|at| self.items.get(*at) != next.items.get(*at))?;
        Some(format!("item {changed}"))
    }
}

/// A summary, and each batch of cleared results, starts what counts here as another thread.
fn thread_key(request: &Conversation, items: &[Item]) -> u64 {
    let first_prompt = request.user_texts().first().copied().unwrap_or_default();
    let opening = match first_prompt.split_once("[STRUCTURED SUMMARY") {
        Some((_, summary)) => Some(summary),
        None => first_prompt.lines().last(),
    };
    let texts = request.results().into_iter().chain(request.user_texts());
    let cleared = texts.filter(|text| text.starts_with("[This old result was cleared")).count();
    let is_said = |item: &&Item| matches!(item, Item::Assistant(_) | Item::Call { .. });
    hash((&request.model, opening, cleared, items.iter().filter(is_said).collect::<Vec<_>>()))
}

fn is_from_model(item: &Item) -> bool {
    matches!(item, Item::Assistant(_) | Item::Reasoning(_) | Item::Call { .. })
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
