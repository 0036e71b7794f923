//! The contract's `context` interface.

use sluicegate_workflow::{Failure, Grants};
use wasmtime::component::{HasSelf, Linker};

use super::Guest;
use super::bindings::context;
use crate::{Level, Progress};

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    context::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl context::Host for Guest {
    fn log(&mut self, level: context::Level, message: String) {
        let level = match level {
            context::Level::Debug => Level::Debug,
            context::Level::Info => Level::Info,
            context::Level::Warn => Level::Warn,
            context::Level::Error => Level::Error,
        };
        self.activity.log(level, message);
    }

    fn progress(&mut self, done: u64, total: Option<u64>) {
        *self.activity.progress.lock() = Some(Progress { done, total });
    }

    fn secret(&mut self, name: String) -> Option<String> {
        if self.activity.settings.grants.secrets.contains(&name) {
            let value = self.activity.run.vault.require(&name);
            return value
                .inspect_err(|missing: &Failure| self.activity.deny(missing))
                .ok()
                .map(str::to_owned);
        }
        let name = self.activity.run.vault.hide(name, 128);
        let what = format!("the secret `{name}` is not granted");
        self.activity.deny_for_want_of(what, &Grants { secrets: vec![name], ..Grants::default() });
        None
    }

    fn attempt(&mut self) -> u32 {
        self.activity.run.work.lock().1
    }

    fn idempotency_key(&mut self) -> String {
        self.activity.idempotency_key()
    }
}
