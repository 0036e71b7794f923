//! Driving a recorded run in the foreground, for `run` and `restart`.

use sluicegate_engine::Recorded;
use sluicegate_runtime::RunStatus;

use crate::exit::Exit;
use crate::report_file::ReportFile;
use crate::show::{Screen, steps};
use crate::signals::Signals;

pub async fn drive(
    run: Recorded,
    screen: &Screen,
    signals: &mut Signals,
    file: &ReportFile,
) -> anyhow::Result<Exit> {
    screen.note(&format!("Run {}", run.id()));
    run.warnings().iter().for_each(|warning| screen.warning(warning));
    let handle = run.handle();
    let report = tokio::select! {
        biased;
        report = signals.stopping(run.drive(), || handle.stop(true)) => report,
        never = screen.animate(|rows| Some(steps::tree(&handle.report(false).ok()?, rows))) => never,
    };
    screen.summary(&report);
    if report.status != RunStatus::Done {
        screen.say(&format!("To go on from here: sluicegate restart {}", report.id));
    }
    file.write(&report)?;
    Ok(Exit::from(&report))
}
