//! Finding a component's machine code: in memory, in the cache, or by compiling it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sluicegate_workflow::{Code, Failure};
use tokio::sync::Semaphore;

use super::component::Loaded;
use super::{Cache, Compiler, Component, Digest, Wasm, identify};
use crate::sandbox::Sandbox;
use crate::{Compiling, Runtime};

pub(crate) type CompileObserver = Arc<dyn Fn(Compiling<'_>) + Send + Sync>;

pub(crate) struct Loader {
    pub(crate) cache: Option<Cache>,
    compiler: Compiler,
    on_compile: CompileObserver,
    /// A compile uses every core already, but one that is slow must not hold up all others.
    compiles: Semaphore,
    /// A component stays loaded for as long as something uses it.
    loaded: Mutex<HashMap<Digest, Weak<Loaded>>>,
}

impl Loader {
    pub(crate) fn new(cache: Option<Cache>, compiler: Compiler, on_compile: CompileObserver) -> Self {
        Self { cache, compiler, on_compile, compiles: Semaphore::new(2), loaded: Mutex::default() }
    }

    pub(crate) async fn load(&self, runtime: &Runtime, wasm: &Wasm) -> Result<Component, Failure> {
        if let Some(loaded) = self.loaded.lock().get(&wasm.digest()).and_then(Weak::upgrade) {
            return Ok(Component { loaded });
        }
        identify::check_header(wasm)?;
        let code = self.machine_code(runtime.sandbox(), wasm).await?;
        let component = Component::link(runtime, wasm, code).await?;
        let mut loaded = self.loaded.lock();
        // Components that nothing uses any more are forgotten whenever the map would otherwise grow.
        if loaded.len() == loaded.capacity() {
            loaded.retain(|_, component| component.strong_count() > 0);
        }
        loaded.insert(wasm.digest(), Arc::downgrade(&component.loaded));
        Ok(component)
    }

    async fn machine_code(
        &self,
        sandbox: &Sandbox,
        wasm: &Wasm,
    ) -> Result<wasmtime::component::Component, Failure> {
        let cached = || self.cache.as_ref()?.get(&sandbox.engine, wasm.digest());
        if let Some(code) = cached() {
            return Ok(code);
        }
        let _turn = self.compiles.acquire().await;
        // Another task may have compiled it during the wait.
        if let Some(code) = cached() {
            return Ok(code);
        }
        (self.on_compile)(Compiling::Began(wasm.label()));
        let code = self.compiler.compile(wasm, sandbox.addressing).await;
        (self.on_compile)(Compiling::Ended(wasm.label()));
        let code = code?;
        if let Some(cache) = &self.cache
            && let Err(error) = cache.put(wasm.digest(), &code)
        {
            tracing::warn!("cannot cache compiled code, so it will be compiled again: {error}");
        }
        #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
        // SAFETY: the bytes came straight from our own compiler process, over a private pipe.
        unsafe { wasmtime::component::Component::deserialize(&sandbox.engine, &code) }.map_err(|error| {
            Failure::of(Code::InvalidComponent, format!("`{}` does not fit the sandbox", wasm.label()))
                .because(error.root_cause())
        })
    }
}
