//! Numbers and users' names as a reader wants to see them.

/// A name that is safe in XML and at most `most` characters long. Escaping is left to the template.
pub fn shortened(name: &str, most: usize) -> String {
    let visible = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
    if name.chars().nth(most).is_none() {
        return name.chars().map(visible).collect();
    }
    name.chars().take(most.saturating_sub(1)).map(visible).chain(['…']).collect()
}

/// A whole number with a comma between thousands.
pub fn count(value: usize) -> String {
    let digits = value.to_string();
    let mut grouped = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A measured figure, to about three significant digits.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => "–".into(),
        0.0 => "0".into(),
        size if !(1e-4..1e7).contains(&size) => format!("{value:.2e}"),
        size if size < 0.01 => format!("{value:.4}"),
        size if size < 10.0 => format!("{value:.3}"),
        size if size < 1000.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}
