//! The standard activity `write-file`.

use std::collections::HashSet;
use std::io::BufRead;
use std::path::{Component, Path, PathBuf};

use sluicegate_sdk::{Description, Error, Input, Result, activity, config};
use sluicegate_support::files::{Draft, folder_of, plain};

#[config]
struct Config {
    /// The file, in a folder that `allow.write` grants.
    path: Option<PathBuf>,
    /// In place of `path`: a folder, to hold a file for each labelled list, named as the label's last part.
    folder: Option<PathBuf>,
    /// With `folder`: keep the folders of each label too.
    #[serde(default)]
    keep_paths: bool,
    /// With `folder`: an ending to take off each name that has it, such as `.csv.gz`.
    #[serde(default)]
    remove_suffix: String,
    /// With `folder`: an ending to add to each name.
    #[serde(default)]
    suffix: String,
}

fn fit(config: &Config, description: &mut Description) -> Result {
    description.needs.write.push(match (&config.path, &config.folder) {
        (Some(path), None) => folder_of(path),
        (None, Some(folder)) => folder.display().to_string(),
        _ => return Err(Error::user("invalid-config", "give either `path` or `folder`")),
    });
    Ok(())
}

/// Writes a file, or one for each labelled list. Each target is replaced in one step, and only after complete input.
#[activity(describe = fit)]
fn write_file(
    config: Config,
    /// The bytes.
    mut input: Input<[u8]>,
) -> Result {
    let Some(folder) = &config.folder else {
        return Draft::write(&config.path.unwrap_or_default(), &mut input)?.commit();
    };
    let (mut drafts, mut names) = (Vec::new(), HashSet::new());
    input.for_each_stretch(|mut stretch| {
        let Some(label) = stretch.source() else {
            let unlabelled = Error::user(
                "unlabelled-data",
                "`folder` takes labelled lists, and some bytes are in none; use `path`",
            );
            return if stretch.fill_buf()?.is_empty() { Ok(()) } else { Err(unlabelled) };
        };
        let name = name_of(
            &[label.strip_suffix(&config.remove_suffix).unwrap_or(label), &config.suffix].concat(),
            config.keep_paths,
        )?;
        if !names.insert(name.clone()) {
            let name = name.display();
            return Err(Error::user(
                "duplicate-label",
                format_args!("two lists would both be written to `{name}`; see `keep_paths`"),
            ));
        }
        drafts.push(Draft::write(&folder.join(name), &mut stretch)?);
        Ok(())
    })?;
    drafts.into_iter().try_for_each(Draft::commit)
}

fn name_of(label: &str, keep_paths: bool) -> Result<PathBuf> {
    let path = plain(Path::new(label));
    let name = if keep_paths { Some(path) } else { path.file_name().map(PathBuf::from) };
    name.filter(|name| {
        name.file_name().is_some() && name.components().all(|part| matches!(part, Component::Normal(_)))
    })
    .ok_or_else(|| {
        Error::user("invalid-label", format_args!("the label {label:?} names no file inside the folder"))
    })
}
