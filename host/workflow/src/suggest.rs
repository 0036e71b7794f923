//! Advice for a name that was mistyped.

const MOST_LISTED: usize = 24;
/// Comparing names takes quadratic time, so only their beginnings are compared.
const MOST_COMPARED_CHARS: usize = 100;

/// The nearest of `known` to `typed` or, where none is near, the list of them.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    if known.is_empty() {
        return "there are none to choose from".to_owned();
    }
    if let Some(name) = nearest(typed, &known) {
        return format!("did you mean `{name}`?");
    }
    let listed = known[..known.len().min(MOST_LISTED)].join("`, `");
    let more = if known.len() > MOST_LISTED { ", …" } else { "" };
    format!("choose from `{listed}`{more}")
}

/// The name that takes the fewest edits to reach, if they change no more than a third of it.
fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    let typed = normalize(typed);
    known
        .iter()
        .map(|name| (*name, strsim::damerau_levenshtein(&typed, &normalize(name))))
        .filter(|(name, edits)| *edits <= name.len().div_ceil(3))
        .min_by_key(|(_, edits)| *edits)
        .map(|(name, _)| name)
}

fn normalize(name: &str) -> String {
    let beginning: String = name.chars().take(MOST_COMPARED_CHARS).collect();
    beginning.to_lowercase().replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_name_is_suggested_and_otherwise_all_are_listed() {
        let known = ["max_block", "memory"];
        assert_eq!(did_you_mean("MAX-BLOKC", known), "did you mean `max_block`?");
        assert_eq!(did_you_mean("colour", known), "choose from `max_block`, `memory`");
        assert_eq!(did_you_mean("colour", []), "there are none to choose from");
    }
}
