//! A whole agent, and its test.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use sluicegate_sdk::{Agent, Blame, Entry, Error, Result, agent, config};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[config]
struct Config {
    /// The folder to keep in step, which `allow.write` grants.
    folder: PathBuf,
}

struct Mirror {
    folder: PathBuf,
}

/// Keeps one XML file for each entry of a feed, and removes it when the entry is deleted.
#[agent]
impl Agent for Mirror {
    type Config = Config;

    fn start(Config { folder }: Config) -> Result<Self> {
        if !folder.is_dir() {
            return Err(Error::user(
                "no-folder",
                format_args!("`{}` is not a granted folder", folder.display()),
            ));
        }
        Ok(Self { folder })
    }

    fn consume(&mut self, entry: Entry<'_>) -> Result {
        // Written aside and then renamed, so that a reader or a crash never sees half a file.
        let draft = self.folder.join(".draft");
        let mut file = File::create(&draft)?;
        file.write_all(entry.xml.as_bytes()).and_then(|()| file.sync_all()).or_temporary("write-failed")?;
        fs::rename(draft, self.path(entry.id))?;
        self.sync()
    }

    fn consume_deleted(&mut self, entry: Entry<'_>) -> Result {
        match fs::remove_file(self.path(entry.id)) {
            // A change may be delivered twice.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(Error::from).and_then(|()| self.sync()),
        }
    }
}

impl Mirror {
    /// An id is any text, so it is escaped, or hashed where it would be too long for a name.
    fn path(&self, id: &str) -> PathBuf {
        let escaped = utf8_percent_encode(id, ESCAPED).to_string();
        self.folder
            .join(if escaped.len() <= 240 { escaped } else { hex::encode(Sha256::digest(id)) } + ".xml")
    }

    /// Success tells the daemon that it may move on, so the change has to be on disk by then.
    fn sync(&self) -> Result {
        Ok(File::open(&self.folder)?.sync_all()?)
    }
}

#[test]
fn an_entry_becomes_a_file_until_it_is_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let mut mirror = Mirror::start(Config { folder: folder.path().to_owned() }).unwrap();
    let entry = Entry { id: "../urn:1", xml: "<entry/>" };
    mirror.consume(entry).unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("%2E%2E%2Furn%3A1.xml")).unwrap(), "<entry/>");
    mirror.consume_deleted(entry).and_then(|()| mirror.consume_deleted(entry)).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
