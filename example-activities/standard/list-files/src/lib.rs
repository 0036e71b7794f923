//! The standard activity `list-files`.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use sluicegate_sdk::{Blame, Description, Error, Output, Result, activity, config};
use sluicegate_support::files::{blame, granted, plain};
use walkdir::{DirEntry, WalkDir};

#[config]
struct Config {
    /// A pattern such as `in/orders-*.csv`, in a folder that `allow.read` grants. `**` crosses folders.
    pattern: PathBuf,
    /// Succeed even if no file matches.
    #[serde(default)]
    allow_empty: bool,
}

impl Config {
    /// The folder before the first wildcard, and the pattern below it.
    fn split(&self) -> (PathBuf, PathBuf) {
        let pattern = plain(&self.pattern);
        let folders = pattern.parent().into_iter().flat_map(Path::iter);
        let root: PathBuf =
            folders.take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{'])).collect();
        let rest = pattern.iter().skip(root.iter().count()).collect();
        (if root.as_os_str().is_empty() { ".".into() } else { root }, rest)
    }
}

fn fit(config: &Config, description: &mut Description) -> Result {
    description.needs.read.push(config.split().0.display().to_string());
    Ok(())
}

/// Lists the files that match a pattern, sorted. A name that begins with a dot matches only if the pattern has that dot.
#[activity(describe = fit)]
fn list_files(
    config: Config,
    /// One path a record.
    mut output: Output<str>,
) -> Result {
    let (root, rest) = config.split();
    let (root, pattern) = (granted(&root)?, rest.to_string_lossy());
    let glob = GlobBuilder::new(&pattern)
        .literal_separator(true)
        .build()
        .or_user("invalid-config")?
        .compile_matcher();
    let depth = if pattern.contains("**") { usize::MAX } else { rest.iter().count() };
    let wants_hidden = pattern.split('/').any(|part| part.starts_with('.'));
    let is_shown = |entry: &DirEntry| wants_hidden || !entry.file_name().as_encoded_bytes().starts_with(b".");

    let mut paths = Vec::new();
    for entry in WalkDir::new(&root).min_depth(1).max_depth(depth).into_iter().filter_entry(is_shown) {
        let path = entry
            .map_err(|error| blame("list", error.path().unwrap_or(&root).to_owned().as_ref(), &error.into()))?
            .into_path();
        if path.strip_prefix(&root).is_ok_and(|below| glob.is_match(below)) && !path.is_dir() {
            paths.push(plain(&path).display().to_string());
        }
    }
    if paths.is_empty() && !config.allow_empty {
        let pattern = config.pattern.display();
        return Err(Error::user(
            "no-match",
            format_args!("no file matches `{pattern}`; set `allow_empty` if that is no fault"),
        ));
    }
    paths.sort();
    paths.iter().try_for_each(|path| output.write(path))
}
