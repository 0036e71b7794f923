//! Driving a recorded run in the foreground, for `run` and `restart`.

use sluicegate_engine::Recorded;
use sluicegate_runtime::{Code, Report, RunStatus};
use tokio::io::AsyncWriteExt;

use crate::exit::Exit;
use crate::places::Place;
use crate::report_file::ReportFile;
use crate::show::{Screen, steps};
use crate::signals::Signals;

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);

pub async fn drive(
    run: Recorded,
    place: &Place,
    screen: &Screen,
    signals: &mut Signals,
    file: &ReportFile,
) -> anyhow::Result<Exit> {
    screen.note(&format!("Run {}", run.id()));
    run.warnings().iter().for_each(|warning| screen.warning(warning));
    let (handle, is_plan) = (run.handle(), run.workflow().is_plan());
    let stop = async {
        signals.next().await;
        handle.stop(true);
        if let Place::Temporal(_) = place {
            // Only a worker can carry the stop out, and there may be none.
            signals.unless_stopped(tokio::time::sleep(PATIENCE)).await;
            screen.say("No worker has confirmed the stop. If Temporal got it, the run stops when one does.");
            handle.suspend();
        }
        std::future::pending().await
    };
    let mut report = tokio::select! {
        biased;
        never = stop => never,
        report = run.drive() => report,
        never = screen.animate(|rows| Some(steps::tree(&handle.report(false).ok()?, Some(rows)))) => never,
    };
    // A file that is just a pipeline gives what it would on this machine.
    if let (Place::Temporal(cluster), false) = (place, is_plan) {
        report.steps.clear();
        report.error.iter_mut().for_each(|error| error.step = None);
        if let Some(mut data) = cluster.output(&report.id).await? {
            let mut output = crate::stdio::output(screen)?;
            crate::stdio::ignore_broken_pipe(
                tokio::io::copy_buf(&mut data, &mut output).await.and(output.flush().await),
            )?;
        }
    }
    conclude(&report, screen, file)
}

pub fn conclude(report: &Report, screen: &Screen, file: &ReportFile) -> anyhow::Result<Exit> {
    screen.summary(report);
    let is_refusal = report
        .error
        .as_ref()
        .is_some_and(|error| matches!(error.code, Code::TemporalRefused | Code::WrongStore));
    if !matches!(report.status, RunStatus::Done | RunStatus::Running) && !is_refusal {
        screen.say(&format!("To go on from here: sluicegate restart {}{}", report.id, place_flags()));
    }
    file.write(report)?;
    Ok(Exit::from(report))
}

/// The flags of this command that say where the run is.
fn place_flags() -> String {
    let (mut arguments, mut flags) = (std::env::args(), String::new());
    while let Some(argument) = arguments.next() {
        let (flag, value) = argument
            .split_once('=')
            .map_or((&*argument, None), |(flag, value)| (flag, Some(value.to_owned())));
        if ["--server", "--temporal", "--store", "--namespace", "--task-queue"].contains(&flag) {
            let value = value.or_else(|| arguments.next()).unwrap_or_default();
            flags += &format!(" {flag} {}", shlex::try_quote(&value).unwrap_or_default());
        }
    }
    flags
}
