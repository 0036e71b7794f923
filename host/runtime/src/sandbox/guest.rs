//! The engine and linker that all guests share, and the fresh store that each one gets.

use std::sync::Arc;

use sluicegate_workflow::Failure;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::engine::{self, Addressing};
use super::files::Files;
use super::http::HttpRequests;
use super::limiter::MemoryLimiter;
use super::logs::Stream;
use super::stdio::StdioWriter;
use super::ticker::Ticker;
use super::{ActivityState, GuestPipes, context, files, http, pipes, supervise};
use crate::budget::Budget;
use crate::{Network, limits};

/// What all guests of a process share.
pub(crate) struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) addressing: Addressing,
    pub(crate) linker: Linker<Guest>,
    /// The process's budget. A run draws on its account's, which may be a part of this.
    pub(crate) budget: Arc<Budget>,
    pub(crate) network: Arc<Network>,
    pub(super) ticker: Ticker,
}

/// The data of one store.
pub(crate) struct Guest {
    pub(super) activity: Arc<ActivityState>,
    pub(super) table: ResourceTable,
    pub(super) wasi: WasiCtx,
    pub(super) files: Files,
    /// A call of `describe`, or of an agent, has none.
    pub(crate) pipes: Option<GuestPipes>,
    http: WasiHttpCtx,
    requests: HttpRequests,
    limiter: MemoryLimiter,
}

impl Sandbox {
    pub(crate) fn new(budget: Arc<Budget>, network: Network) -> wasmtime::Result<Self> {
        let (engine, addressing) = engine::create(budget.total_instances)?;
        // All of WASI is linked, so that any toolchain's guest loads. Its grants decide what it reaches.
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        context::add_to_linker(&mut linker)?;
        pipes::add_to_linker(&mut linker)?;
        // These replace some of WASI's functions with ones that have limits.
        linker.allow_shadowing(true);
        files::add_to_linker(&mut linker)?;
        http::add_to_linker(&mut linker)?;
        linker.allow_shadowing(false);
        let ticker = Ticker::start(engine.clone())?;
        Ok(Self { engine, addressing, linker, budget, network: Arc::new(network), ticker })
    }

    /// A store that reaches what `activity` is granted. `max_batch` is the most that one call may copy.
    pub(crate) fn store(
        &self,
        activity: &Arc<ActivityState>,
        max_batch: usize,
    ) -> Result<Store<Guest>, Failure> {
        let budget = &activity.run.account.budget;
        let mut wasi = WasiCtx::builder();
        wasi.stdout(StdioWriter { activity: activity.clone(), stream: Stream::Stdout })
            .stderr(StdioWriter { activity: activity.clone(), stream: Stream::Stderr })
            .max_random_size(limits::RANDOM_BYTES)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        let files = Files::open(activity, &budget.descriptors, &mut wasi)?;
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HANDLES);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(limits::HEADERS);
        let guest = Guest {
            activity: activity.clone(),
            table,
            wasi: wasi.build(),
            files,
            pipes: None,
            http,
            requests: HttpRequests::new(activity, &self.network, &budget.descriptors),
            limiter: MemoryLimiter { activity: activity.clone(), reservation: budget.memory.reservation() },
        };

        let mut store = Store::new(&self.engine, guest);
        store.limiter(|guest| &mut guest.limiter);
        // Twice the limit, so that a batch which is too large is told so and does not merely trap.
        store.set_hostcall_fuel(2 * max_batch);
        store.set_max_component_handles(8 * limits::HANDLES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(if supervise::should_yield() { UpdateDeadline::Yield(1) } else { UpdateDeadline::Continue(1) })
        });
        Ok(store)
    }
}

impl Guest {
    /// Starts afresh what counts for one call of a long-lived instance.
    pub(crate) fn begin_call(&mut self) {
        self.activity.denials.lock().clear();
        if let Some(quota) = &self.files.quota {
            quota.reset();
        }
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.requests }
    }
}
