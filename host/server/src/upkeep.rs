//! What a server does unasked: schedules, pruning, measuring storage, and saving usage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sluicegate_runtime::Failure;
use sluicegate_store::hosting::Tenants;
use sluicegate_store::time::now;

use crate::host::Host;
use crate::tenant::apart;

/// How often every tenant is looked at, whether or not it has stored anything.
const THOROUGH: Duration = Duration::from_secs(600);

pub(crate) async fn run(host: Arc<Host>) {
    let thorough_at = parking_lot::Mutex::new(Instant::now());
    let tidying = move |host: Arc<Host>| {
        let (mut thorough_at, now) = (thorough_at.lock(), Instant::now());
        let is_thorough = now >= *thorough_at;
        if is_thorough {
            *thorough_at = now + THOROUGH;
        }
        std::future::ready(apart(tidy(&host, is_thorough)))
    };
    // A task for each, since tidying blocks.
    let mut jobs = tokio::task::JoinSet::new();
    jobs.spawn(repeat(host.clone(), Duration::from_secs(1), tidying));
    jobs.spawn(repeat(host.clone(), Duration::from_millis(250), |host| async move { wake_schedules(&host) }));
    jobs.spawn(repeat(host, Duration::from_secs(5), |host| async move { save_usage(&host).await }));
    jobs.join_all().await;
}

/// It rests for at least ten times as long as it worked, up to a minute.
async fn repeat<F: Future<Output = Result<(), Failure>>>(
    host: Arc<Host>,
    pause: Duration,
    work: impl Fn(Arc<Host>) -> F,
) {
    loop {
        let began = Instant::now();
        if let Err(failure) = work(host.clone()).await {
            tracing::error!("upkeep failed: {failure}");
        }
        tokio::time::sleep((10 * began.elapsed()).clamp(pause, Duration::from_secs(60))).await;
    }
}

async fn tidy(host: &Host, is_thorough: bool) -> Result<(), Failure> {
    for tenant in host.tenants()?.iter().filter(|tenant| is_thorough || tenant.has_stored_more()) {
        if let Err(failure) = tenant.prune().await.and(tenant.measure().await) {
            tracing::error!(tenant = tenant.name, "cannot prune or measure: {failure}");
        }
    }
    if is_thorough { host.commons.roster.purge().await } else { Ok(()) }
}

fn wake_schedules(host: &Host) -> Result<(), Failure> {
    let due = Tenants::of(&host.commons.store).with_schedules_due(now())?;
    let tenants: Vec<_> =
        host.with_known(|known| due.iter().filter_map(|name| known.tenants.get(name).cloned()).collect())?;
    tenants.into_iter().for_each(|tenant| drop(tokio::spawn(tenant.run_schedules())));
    Ok(())
}

pub(crate) async fn save_usage(host: &Host) -> Result<(), Failure> {
    let changed: Vec<_> = host
        .tenants()?
        .iter()
        .filter_map(|tenant| Some((tenant.id.clone(), tenant.unsaved_usage()?)))
        .collect();
    if changed.is_empty() {
        return Ok(());
    }
    Tenants::of(&host.commons.store).save_usage(changed).await
}
