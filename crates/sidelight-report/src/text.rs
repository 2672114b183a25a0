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

/// A difference, with its sign.
pub fn signed(value: f64) -> String {
    let sign = if value < 0.0 { "−" } else { "+" };
    if value == 0.0 || !value.is_finite() { figure(value) } else { format!("{sign}{}", figure(value.abs())) }
}

/// A share from 0 to 1, as a percentage.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", 100.0 * share) }
}

/// A count with its noun, such as `1 task` or `2,000 tasks`.
pub fn counted(value: usize, noun: &str) -> String {
    let ending = match value {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(value))
}

/// All the names if there are at most `most`, or else the first few and the last.
pub fn listed(names: &[impl AsRef<str>], most: usize) -> String {
    let short = |name: &dyn AsRef<str>| shortened(name.as_ref(), 40);
    let shown = if names.len() <= most { names } else { &names[..most.saturating_sub(1)] };
    let start = shown.iter().map(|name| short(name)).collect::<Vec<_>>().join(", ");
    match names.last() {
        Some(last) if shown.len() < names.len() => format!("{start} … {}", short(last)),
        _ => start,
    }
}

/// A measure's value with its interval, such as `3.21 (2.90 to 3.55)`.
pub fn measured(one: &sidelight::Measurement) -> String {
    let ends = one.interval.map(|[low, high]| format!(" ({} to {})", figure(low), figure(high)));
    figure(one.value) + &ends.unwrap_or_default()
}
