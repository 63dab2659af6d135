//! What is known of a model without asking its provider. `scripts/catalog.py` writes the table,
//! of which a row's fields are parsed only when it is asked for.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::choice::Effort;
use super::message::Usage;
use crate::providers::Provider;

const TABLE: &str = include_str!("catalog.tsv");

/// Every level of effort that any model has, from the least to the most.
const LEVELS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// One row of the table.
#[derive(Clone, Copy)]
pub struct Facts {
    pub window: u64,
    pub max_output: Option<u64>,
    /// False if the row is that of a related model, or of the same model at another provider. Then
    /// its prices do not hold, and a trait that it lacks may be there all the same.
    pub is_exact: bool,
    traits: &'static str,
    levels: &'static str,
    prices: &'static str,
}

#[derive(Clone, Copy)]
pub enum Trait {
    Images,
    /// An image may stand inside a tool's result.
    ImagesInResults,
    Reasoning,
    /// It takes a level where its older relatives take a budget of tokens.
    AdaptiveThinking,
    /// It takes a budget of tokens where its newer relatives take a level.
    ThinkingBudget,
    /// On Bedrock, its level goes in `reasoning.effort`.
    NestedLevel,
    ThinksUnasked,
    ThinksAlways,
    /// Its reasoning must go back with every one of its messages.
    KeepsReasoning,
    Caching,
    /// Only the Responses format serves it.
    ResponsesOnly,
    /// The provider has retired it, so no list offers it.
    Retired,
    /// The row is the maker's own, and so describes the model wherever else it is served.
    FromMaker,
}

impl Trait {
    /// The letter that stands for it in the table.
    fn letter(self) -> char {
        match self {
            Self::Images => 'v',
            Self::ImagesInResults => 'i',
            Self::Reasoning => 'r',
            Self::AdaptiveThinking => 'a',
            Self::ThinkingBudget => 'b',
            Self::NestedLevel => 'n',
            Self::ThinksUnasked => 'd',
            Self::ThinksAlways => 'o',
            Self::KeepsReasoning => 'k',
            Self::Caching => 'c',
            Self::ResponsesOnly => 'e',
            Self::Retired => 'x',
            Self::FromMaker => 'm',
        }
    }
}

/// US dollars for a million tokens of each kind, where the table has a price.
pub struct Rates {
    pub input: Option<f64>,
    pub output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

/// The row of exactly this model at this provider.
pub fn exact(provider: &Provider, model: &str) -> Option<Facts> {
    // An ARN ends in the name of its model, and Vertex writes a model's date after `@`.
    let in_arn = model.strip_prefix("arn:").and_then(|arn| arn.rsplit('/').next());
    let model = in_arn.unwrap_or(model);
    let own = row(provider.name, model);
    own.or_else(|| provider.resells.iter().find_map(|maker| row(maker, &model.replace('@', "-"))))
}

fn row(provider: &str, model: &str) -> Option<Facts> {
    static BY_NAME: LazyLock<HashMap<(&str, &str), &str>> = LazyLock::new(|| {
        rows().map(|(provider, name, fields)| ((provider, name), fields)).collect()
    });
    let by_name: &HashMap<(&str, &str), &str> = &BY_NAME;
    Facts::parse(by_name.get(&(provider, model))?)
}

/// The row of this model, else that of the nearest of its family: the latest that is not newer,
/// at this provider or at the model's maker.
pub fn nearest(provider: &Provider, model: &str) -> Option<Facts> {
    if let Some(facts) = exact(provider, model) {
        return Some(facts);
    }
    // A broker writes the maker before a slash.
    let model = model.rsplit('/').next().unwrap_or(model);
    let wanted = Name::parse(model);
    let opening = model.as_bytes().get(..2)?;
    let may_be_related =
        |name: &str| name.as_bytes().get(..2).is_some_and(|o| o.eq_ignore_ascii_case(opening));
    let relatives = rows().filter(|(_, name, _)| may_be_related(name));
    let ranked = relatives.filter_map(|(seller, name, fields)| {
        let facts = Facts::parse(fields)?;
        let is_from_maker = facts.has(Trait::FromMaker);
        if !(is_from_maker || seller == provider.name) {
            return None;
        }
        let name = Name::parse(name);
        let is_same_model = name == wanted;
        let is_older = !name.version.is_empty() && name.version <= wanted.version;
        if name.family != wanted.family || !(is_same_model || is_older) {
            return None;
        }
        let closeness = Closeness {
            is_resellers_own_row: !is_from_maker,
            is_same_model,
            is_same_variant: name.variant == wanted.variant,
            version: name.version,
            has_no_variant: name.variant.is_empty(),
            is_current: !facts.has(Trait::Retired),
        };
        Some((closeness, facts))
    });
    let (_, facts) = ranked.max_by(|(one, _), (other, _)| one.cmp(other))?;
    Some(Facts { is_exact: false, ..facts })
}

/// How well a row stands in for a model that the table lacks. Earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    /// A reseller's own row says more of how it serves a family than the maker's row does.
    is_resellers_own_row: bool,
    is_same_model: bool,
    is_same_variant: bool,
    version: Vec<u16>,
    has_no_variant: bool,
    is_current: bool,
}

/// The names of the provider's models that are not retired.
pub fn names(provider: &Provider) -> impl Iterator<Item = &'static str> {
    let is_current = |fields| Facts::parse(fields).is_some_and(|facts| !facts.has(Trait::Retired));
    rows()
        .filter(move |(seller, _, fields)| *seller == provider.name && is_current(fields))
        .map(|(_, name, _)| name)
}

/// The provider, the model's name and the other fields of each row.
fn rows() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    // A model that the table lacks is compared with every row at each turn.
    static ROWS: LazyLock<Vec<(&str, &str, &str)>> = LazyLock::new(|| {
        let split = |line: &'static str| {
            let (id, fields) = line.split_once('\t')?;
            let (provider, name) = id.split_once(':')?;
            Some((provider, name, fields))
        };
        TABLE.lines().filter_map(split).collect()
    });
    ROWS.iter().copied()
}

/// A model's name in parts: `gpt-6.2-sol` is the variant `sol` of version 6.2 of the family `gpt`.
#[derive(Debug, Default, PartialEq)]
struct Name {
    family: String,
    version: Vec<u16>,
    variant: String,
}

impl Name {
    fn parse(name: &str) -> Self {
        let mut parsed = Self::default();
        let name = name.to_ascii_lowercase();
        let same_class = |a: &u8, b: &u8| {
            (a.is_ascii_digit(), a.is_ascii_alphabetic())
                == (b.is_ascii_digit(), b.is_ascii_alphabetic())
        };
        for piece in name.as_bytes().chunk_by(same_class) {
            let piece = str::from_utf8(piece).unwrap_or_default();
            if piece.starts_with(|c: char| c.is_ascii_alphabetic()) {
                let part = if parsed.version.is_empty() {
                    &mut parsed.family
                } else {
                    &mut parsed.variant
                };
                part.push_str(piece);
            } else if let Ok(number) = piece.parse()
                // A longer number is a date or a size.
                && piece.len() <= 2
                && parsed.variant.is_empty()
            {
                parsed.version.push(number);
            }
        }
        parsed
    }
}

impl Facts {
    fn parse(fields: &'static str) -> Option<Self> {
        let mut fields = fields.split('\t');
        Some(Self {
            window: fields.next()?.parse().ok()?,
            max_output: fields.next()?.parse().ok().filter(|tokens| *tokens > 0),
            is_exact: true,
            traits: fields.next()?,
            levels: fields.next()?,
            prices: fields.next()?,
        })
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(wanted.letter())
    }

    /// Whether the model is known to lack the trait.
    pub fn lacks(&self, wanted: Trait) -> bool {
        self.is_exact && !self.has(wanted)
    }

    /// The model's least level that is at least this effort, else its highest. It is `None` if the
    /// model takes no level.
    pub fn level(&self, effort: Effort) -> Option<&'static str> {
        let wanted = if effort == Effort::Off { "none" } else { effort.id() };
        let is_taken = |level: &&str| self.levels.split(',').any(|taken| taken == *level);
        let enough = LEVELS.into_iter().skip_while(|level| *level != wanted).find(is_taken);
        enough.or_else(|| LEVELS.into_iter().rfind(is_taken))
    }

    /// The price of one call, if every kind of token in it has one.
    pub fn dollars(&self, usage: &Usage) -> Option<f64> {
        let rates = self.rates(usage.prompt())?;
        let lines = [
            (usage.input, rates.input),
            (usage.output, rates.output),
            (usage.cache_read, rates.cache_read),
            // Providers that list no price for writing the cache charge it as plain input.
            (usage.cache_write, rates.cache_write.or(rates.input)),
        ];
        let used = lines.into_iter().filter(|(tokens, _)| *tokens > 0);
        used.map(|(tokens, rate)| Some(tokens as f64 * rate? / 1e6)).sum()
    }

    /// The rates for a prompt of this many tokens.
    pub fn rates(&self, prompt: u64) -> Option<Rates> {
        if !self.is_exact {
            return None;
        }
        let mut tiers = self.prices.rsplit(' ').filter_map(|tier| tier.split_once(':'));
        let is_reached = |above: &str| above.parse().is_ok_and(|above: u64| above < prompt.max(1));
        let (_, rates) = tiers.find(|(above, _)| is_reached(above))?;
        let mut rates = rates.split(',').map(|rate| rate.parse().ok());
        Some(Rates {
            input: rates.next()?,
            output: rates.next()?,
            cache_read: rates.next()?,
            cache_write: rates.next()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers;

    fn facts(provider: &str, model: &str) -> Option<Facts> {
        nearest(providers::find(provider).ok()?, model)
    }

    #[test]
    fn every_row_can_be_read() {
        assert!(rows().all(|(provider, _, fields)| {
            providers::find(provider).is_ok() && Facts::parse(fields).is_some()
        }));
    }

    #[test]
    fn every_model_of_a_picker_is_known_and_current() {
        for provider in providers::ALL.iter().filter(|provider| !provider.keys.is_empty()) {
            for model in provider.models {
                let is_current = nearest(provider, model).is_some_and(|f| !f.has(Trait::Retired));
                assert!(is_current, "{}:{model}", provider.name);
            }
        }
    }

    #[test]
    fn an_unknown_model_is_like_the_nearest_of_its_family_but_has_no_price() {
        let window = |provider, model| facts(provider, model).map(|facts| facts.window);
        assert_eq!(window("anthropic", "claude-opus-9-1"), Some(1_000_000));
        assert_eq!(window("openrouter", "anthropic/claude-haiku-4.5"), Some(200_000));
        assert_eq!(window("openai", "gpt-oss-120b"), None);
        assert_eq!(window("anthropic", "claude-opus-2"), None);
        assert_eq!(window("openai", "é"), None);
        assert!(facts("anthropic", "claude-opus-9-1").is_some_and(|f| f.rates(0).is_none()));
        assert!(facts("copilot", "gpt-6.3-astra").is_some_and(|f| f.has(Trait::ResponsesOnly)));
    }

    #[test]
    fn an_effort_becomes_the_nearest_level_that_the_model_has() {
        let levels = |levels| {
            let facts = Facts::parse("1\t0\t\t-\t-").map(|facts| Facts { levels, ..facts });
            Effort::ALL.map(|effort| facts.and_then(|facts| facts.level(effort)).unwrap_or("-"))
        };
        assert_eq!(levels("low,high,max"), ["low", "low", "high", "high", "max"]);
        assert_eq!(
            levels("none,low,medium,high,xhigh"),
            ["none", "low", "medium", "high", "xhigh"]
        );
        assert_eq!(levels("-"), ["-"; 5]);
    }

    #[test]
    fn a_long_prompt_has_its_own_rates_and_a_missing_rate_is_not_guessed() {
        let price = |usage| Facts::parse("1\t0\t\t-\t0:1,10,, 100:2,20,,")?.dollars(&usage);
        assert_eq!(price(Usage { input: 100, ..Usage::default() }), Some(100.0 / 1e6));
        assert_eq!(price(Usage { cache_write: 101, ..Usage::default() }), Some(202.0 / 1e6));
        assert_eq!(price(Usage { cache_read: 1, ..Usage::default() }), None);
    }
}
