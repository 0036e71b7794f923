//! Storing what a tenant names, within its quotas: workflows, agents, schedules and secrets.

use sluicegate_runtime::{Code, Failure};
use sluicegate_store::hosting::{Definition, DefinitionKind, Definitions};

use super::Tenant;
use crate::failures::not_found;
use crate::names;

/// What storing something under a name did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    Created,
    Replaced,
}

/// Something that has just been stored.
pub(crate) struct Saved<T> {
    pub(crate) change: Change,
    pub(crate) value: T,
}

impl<T> Saved<T> {
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Saved<U> {
        Saved { change: self.change, value: convert(self.value) }
    }
}

pub(super) fn too_many(kind: &str, quota: u32) -> Failure {
    Failure::of(Code::CountQuota, format!("the tenant has as many {kind}s as it may: {quota}"))
        .hint("delete one, or ask the operator for more")
}

impl Tenant {
    pub(crate) fn definitions(&self) -> Definitions<'_> {
        Definitions::of(self.store())
    }

    pub(crate) fn definition<T: Definition>(&self, name: &str) -> Result<T, Failure> {
        self.definitions().find(name)?.ok_or_else(|| not_found(T::KIND.name(), name))
    }

    /// Stores a definition, if its name is valid and the quotas for number and storage have room for it.
    pub(super) async fn save_definition<T: Definition>(
        &self,
        name: &str,
        value: &T,
    ) -> Result<Change, Failure> {
        names::check(T::KIND.name(), name)?;
        let limits = self.limits();
        let quota = match T::KIND {
            DefinitionKind::Agent => limits.settings.quotas.agents,
            _ => limits.settings.quotas.definitions,
        };
        let definitions = self.definitions();
        let change = if definitions.contains(T::KIND, name)? { Change::Replaced } else { Change::Created };
        if change == Change::Created && definitions.count(T::KIND)? >= quota {
            return Err(too_many(T::KIND.name(), quota));
        }
        let bytes = serde_json::json!(value).to_string().len();
        self.runtime().meter().store(bytes as u64)?;
        definitions.put(name, value).await?;
        Ok(change)
    }

    pub(super) async fn delete_definition<T: Definition>(&self, name: &str) -> Result<(), Failure> {
        let Some(bytes) = self.definitions().delete(T::KIND, name).await? else {
            return Err(not_found(T::KIND.name(), name));
        };
        self.runtime().meter().release(bytes.into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestServer;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_full_quota_refuses_a_new_name_but_not_a_replacement() {
        let server = TestServer::new().await;
        server.set_quotas(|quotas| quotas.definitions = 1).await;
        let tenant = server.tenant();
        assert_eq!(tenant.put_secret("A", "1").await, Ok(Change::Created));
        assert_eq!(tenant.put_secret("B", "2").await.unwrap_err().code, Code::CountQuota);
        assert_eq!(tenant.put_secret("A", "3").await, Ok(Change::Replaced));
        tenant.delete_secret("A").await.unwrap();
        assert_eq!(tenant.put_secret("B", "2").await, Ok(Change::Created));
    }
}
