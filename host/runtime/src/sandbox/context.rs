//! The contract's `context` interface.

use sluicegate_workflow::Grants;
use wasmtime::component::{HasSelf, Linker};

use super::Guest;
use super::bindings::context;
use crate::{Level, Progress, limits};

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
        self.activity.set_progress(Progress { done, total });
    }

    fn secret(&mut self, name: String) -> Option<String> {
        let vault = &self.activity.run.vault;
        // The vault holds the secrets of the whole run, and this activity may not be granted them all.
        if !self.activity.settings.grants.secrets.contains(&name) {
            let name = vault.hide(name, limits::QUOTED_NAME);
            let message = format!("the secret `{name}` is not granted");
            self.activity.deny_without_grant(message, &Grants { secrets: vec![name], ..Grants::default() });
            return None;
        }
        match vault.require(&name) {
            Ok(value) => Some(value.to_owned()),
            Err(missing) => {
                self.activity.deny(&missing);
                None
            }
        }
    }

    fn attempt(&mut self) -> u32 {
        self.activity.run.attempt.lock().number
    }

    fn idempotency_key(&mut self) -> String {
        self.activity.idempotency_key()
    }
}
