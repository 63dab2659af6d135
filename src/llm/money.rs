//! Writes amounts of US dollars for the user.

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
