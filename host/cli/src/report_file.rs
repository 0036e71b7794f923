//! `--report FILE`

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sluicegate_runtime::{Code, Failure, Report};

use crate::stdio;

#[derive(clap::Args)]
pub struct ReportFile {
    /// Write the report to this file as JSON, whether or not the run succeeds.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl ReportFile {
    /// Finds out before the run, and not after it, that the report cannot be written.
    /// What the file holds stays until there is a report to replace it.
    pub fn check_writable(&self) -> Result<(), Failure> {
        let Some(path) = &self.report else { return Ok(()) };
        let opened = File::options().write(true).create(true).truncate(false).open(path);
        opened.map(drop).map_err(|error| unwritable(path, &error))
    }

    pub fn write(&self, report: &Report) -> Result<(), Failure> {
        let Some(path) = &self.report else { return Ok(()) };
        let written = stdio::pretty_json(report).and_then(|json| fs::write(path, json));
        written.map_err(|error| unwritable(path, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::of(Code::UnwritableReport, format!("cannot write the report to `{}`", path.display()))
        .because(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_report_survives_the_check_and_is_then_replaced_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report.json");
        let old = "x".repeat(10_000);
        fs::write(&path, &old).unwrap();
        let file = ReportFile { report: Some(path.clone()) };

        file.check_writable().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), old);

        file.write(&Report::stopped("abc".into())).unwrap();
        assert_eq!(serde_json::from_slice::<Report>(&fs::read(&path).unwrap()).unwrap().id, "abc");
    }
}
