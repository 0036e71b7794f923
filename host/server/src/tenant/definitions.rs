//! Storing what a tenant names, within its quotas: workflows, agents, schedules and secrets.

use sluicegate_runtime::{Code, Failure};
use sluicegate_store::hosting::{Definition, DefinitionKind, Definitions};

use super::Tenant;
use crate::names;

pub(super) fn too_many(kind: &str, most: u32) -> Failure {
    Failure::of(Code::CountQuota, format!("the tenant has as many {kind}s as it may: {most}"))
        .hint("delete one, or ask the operator for more")
}

impl Tenant {
    pub(crate) fn definitions(&self) -> Definitions<'_> {
        Definitions::of(self.store())
    }

    pub(crate) fn definition<T: Definition>(&self, name: &str) -> Result<T, Failure> {
        self.definitions().find(name)?.ok_or_else(|| names::not_found(T::KIND.name(), name))
    }

    /// Stores one within the quotas, and says whether it is new.
    pub(super) async fn define<T: Definition>(&self, name: &str, value: &T) -> Result<bool, Failure> {
        names::check(T::KIND.name(), name)?;
        let limits = self.limits();
        let most = match T::KIND {
            DefinitionKind::Agent => limits.settings.quotas.agents,
            _ => limits.settings.quotas.definitions,
        };
        let definitions = self.definitions();
        let is_new = !definitions.contains(T::KIND, name)?;
        if is_new && definitions.count(T::KIND)? >= most {
            return Err(too_many(T::KIND.name(), most));
        }
        self.runtime().meter().store(serde_json::json!(value).to_string().len() as u64)?;
        definitions.put(name, value).await?;
        Ok(is_new)
    }

    pub(crate) async fn undefine<T: Definition>(&self, name: &str) -> Result<(), Failure> {
        let deleted = self.definitions().delete(T::KIND, name).await?;
        let bytes = deleted.ok_or_else(|| names::not_found(T::KIND.name(), name))?;
        self.runtime().meter().release(bytes.into());
        Ok(())
    }
}
