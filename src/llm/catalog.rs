//! What is known of a model without asking its provider. The table is searched, never parsed whole.

use super::Usage;

const TABLE: &str = include_str!("catalog.tsv");

#[derive(Clone, Copy)]
pub struct Facts {
    pub window: u64,
    /// 0 if unknown.
    pub output: u64,
    traits: &'static str,
    prices: &'static str,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Trait {
    Images = b'v',
    Reasoning = b'r',
    AdaptiveThinking = b'a',
    ThinksUnasked = b'd',
    ThinksAlways = b'o',
    EffortNone = b'n',
    Caching = b'c',
}

/// The facts of `PROVIDER:model`.
pub fn find(id: &str) -> Option<Facts> {
    let key = format!("\n{id}\t");
    let start = memchr::memmem::find(TABLE.as_bytes(), key.as_bytes())? + key.len();
    let mut fields = TABLE[start..].lines().next()?.split('\t');
    Some(Facts {
        window: fields.next()?.parse().ok()?,
        output: fields.next()?.parse().ok()?,
        traits: fields.next()?,
        prices: fields.next()?,
    })
}

/// The window of an OpenRouter model as its maker serves it. Prices and traits do not carry over.
pub fn makers_window(id: &str) -> Option<u64> {
    let id = match id.strip_prefix("OPENROUTER:")?.split_once('/')? {
        ("anthropic", name) => format!("CLAUDEAI:{}", name.replace('.', "-")),
        ("google", name) => format!("GOOGLEAI:{name}"),
        ("moonshotai", name) => format!("MOONSHOT:{name}"),
        (maker, name) => format!("{}:{name}", maker.replace('-', "").to_uppercase()),
    };
    find(&id).map(|facts| facts.window)
}

/// The names of a provider's models.
pub fn names(provider: &str) -> impl Iterator<Item = &'static str> {
    TABLE
        .lines()
        .filter_map(move |row| row.strip_prefix(provider)?.strip_prefix(':')?.split('\t').next())
}

impl Facts {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.as_bytes().contains(&(wanted as u8))
    }

    /// The price of one call, if every kind of token in it has one.
    pub fn dollars(&self, usage: &Usage) -> Option<f64> {
        let [input, output, read, write] = self.rates(usage.prompt())?;
        // Providers that list no price for writing the cache charge it as plain input.
        let lines = [
            (usage.input, input),
            (usage.output, output),
            (usage.cache_read, read),
            (usage.cache_write, write.or(input)),
        ];
        let used = lines.into_iter().filter(|(tokens, _)| *tokens > 0);
        used.map(|(tokens, rate)| Some(tokens as f64 * rate? / 1e6)).sum()
    }

    /// Dollars a million tokens of input, output, cache reads and cache writes.
    pub fn rates(&self, prompt: u64) -> Option<[Option<f64>; 4]> {
        let tiers = self.prices.rsplit(' ').filter_map(|tier| tier.split_once(':'));
        let (_, rates) = tiers
            .into_iter()
            .find(|(above, _)| above.parse().is_ok_and(|n: u64| n < prompt.max(1)))?;
        let mut rates = rates.split(',');
        Some([(); 4].map(|()| rates.next()?.parse().ok()))
    }
}
