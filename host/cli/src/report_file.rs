//! `--report FILE`

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use sluicegate_runtime::{Code, Failure, Report};

#[derive(clap::Args)]
pub struct ReportFile {
    /// Write the report to this file as JSON, whether or not the run succeeds.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl ReportFile {
    /// Finds out before the run, and not after it, that the report cannot be written.
    pub fn check(&self) -> Result<(), Failure> {
        self.with_file(false, |_| Ok(()))
    }

    pub fn write(&self, report: &Report) -> Result<(), Failure> {
        self.with_file(true, |mut file| file.write_all(crate::stdio::json(report)?.as_bytes()))
    }

    fn with_file(&self, truncate: bool, action: impl FnOnce(File) -> io::Result<()>) -> Result<(), Failure> {
        let Some(path) = &self.report else { return Ok(()) };
        File::options().write(true).create(true).truncate(truncate).open(path).and_then(action).map_err(
            |error| {
                Failure::of(
                    Code::UnwritableReport,
                    format!("cannot write the report to `{}`", path.display()),
                )
                .because(&error)
            },
        )
    }
}
