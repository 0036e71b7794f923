//! Advice for a name that was mistyped.

const MOST_LISTED: usize = 24;

/// The nearest of `known` to `typed` or, where none is near, the list of them.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let fold = |name: &str| name.chars().take(100).collect::<String>().to_lowercase().replace('-', "_");
    let typed = fold(typed);
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&typed, &fold(name)), *name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => {
            let more = if known.len() > MOST_LISTED { ", …" } else { "" };
            format!("choose from `{}`{more}", known[..known.len().min(MOST_LISTED)].join("`, `"))
        }
    }
}
