//! Writes amounts of US dollars and of tokens for the user.

/// Writes what was spent. A single call can cost a small part of a cent.
pub fn cost(dollars: f64) -> String {
    let is_below_a_cent = dollars > 0.0 && dollars < 0.01;
    if is_below_a_cent { format!("${dollars:.6}") } else { format!("${dollars:.4}") }
}

/// Writes a list price, which is never rounded: `$3`, `$2.50` or `$0.075`.
pub fn price(dollars: f64) -> String {
    let exact = dollars.to_string();
    let has_one_decimal = exact.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 1);
    format!("${exact}{}", if has_one_decimal { "0" } else { "" })
}

/// Writes a window's size as vendors do, rounded down.
pub fn tokens(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{}k", count / 1_000),
        _ => format!("{}M", (count / 100_000) as f64 / 10.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_and_prices_read_as_vendors_write_them() {
        let windows = [512, 128_000, 1_048_576, 2_500_000].map(tokens);
        assert_eq!(windows, ["512", "128k", "1M", "2.5M"]);
        assert_eq!([10.0, 2.5, 0.075].map(price), ["$10", "$2.50", "$0.075"]);
    }
}
