//! What the metadata at the top of a model card says.

/// The two entries that are read. Each is one plain line, so no YAML is parsed.
pub struct Card {
    pub licence: Option<String>,
    /// The name in its index of results.
    pub name: Option<String>,
}

impl Card {
    pub fn new(card: &str) -> Self {
        let is_rule = |line: &&str| line.trim() == "---";
        let has_metadata = card.lines().next().is_some_and(|line| is_rule(&line));
        let entry = |key: &str| {
            let mut metadata = card.lines().skip(1).take_while(|line| has_metadata && !is_rule(line));
            let value = metadata.find_map(|line| line.strip_prefix(key))?.trim().trim_matches(['"', '\'']);
            (!value.is_empty()).then(|| value.to_owned())
        };
        Self { licence: entry("license_name:").or_else(|| entry("license:")), name: entry("- name:") }
    }
}
