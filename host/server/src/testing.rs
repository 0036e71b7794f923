//! A server on a temporary folder, for unit tests. It has no socket, and compiles nothing.

use std::sync::Arc;
use std::time::Duration;

use sluicegate_engine::driver::{Driver, Embedded};
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait};
use sluicegate_runtime::{Description, Runtime};
use sluicegate_store::Store;
use tempfile::TempDir;

use crate::live_tenants::LiveTenants;
use crate::server::Shared;
use crate::tenant::{Bindings, StoredFile, Tenant};
use crate::{Options, Quotas, Server, Settings};

/// The activity `nothing`, which succeeds at once.
struct Nothing;

#[async_trait]
impl NativeActivity for Nothing {
    fn name(&self) -> &str {
        "nothing"
    }

    fn describe(&self) -> Description {
        Description::new("nothing", "1", "")
    }

    async fn run(&self, _: &str, _: &Context) -> Result<(), Error> {
        Ok(())
    }
}

/// It has one tenant, `acme`, whose token with the scope `all` is `token`.
pub(crate) struct TestServer {
    server: Server,
    pub(crate) token: String,
    _data: TempDir,
}

impl TestServer {
    pub(crate) async fn new() -> Self {
        Self::with_driver(Arc::new(Embedded)).await
    }

    pub(crate) async fn with_driver(driver: Arc<dyn Driver>) -> Self {
        let data = tempfile::tempdir().unwrap();
        let runtime = Runtime::builder().instances(4).cache(None).native(Nothing).build().unwrap();
        let options =
            Options { drain: Duration::ZERO, keep_for: Duration::from_secs(3600), keep_runs: 100, driver };
        let server = Server::open(runtime, Store::open(data.path()).unwrap(), options).unwrap();
        let token = server.shared.directory.add("acme", Settings::default()).await.unwrap().token;
        Self { server, token, _data: data }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.server.shared
    }

    pub(crate) fn tenants(&self) -> &Arc<LiveTenants> {
        &self.server.tenants
    }

    pub(crate) fn tenant(&self) -> Arc<Tenant> {
        self.tenants().named(&["acme".to_owned()]).unwrap().remove(0)
    }

    pub(crate) async fn set_quotas(&self, change: impl FnOnce(&mut Quotas)) {
        let mut settings = Settings::default();
        change(&mut settings.quotas);
        self.shared().directory.set("acme", settings).await.unwrap();
    }

    /// Stores a pipeline that does nothing.
    pub(crate) async fn store_workflow(&self, name: &str) {
        let text = "pipeline: [{ use: nothing }]".to_owned();
        let file = StoredFile { text, uses: Bindings::default(), updated: jiff::Timestamp::now() };
        self.tenant().put_workflow(name, file).await.unwrap();
    }
}
