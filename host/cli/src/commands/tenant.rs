//! `sluicegate tenant` and `sluicegate token`, which work on the data folder whether or not a server is running.

use sluicegate_runtime::{Code, Failure};
use sluicegate_server::{Issued, Scope, Settings, TenantDirectory};
use sluicegate_workflow::{Destination, did_you_mean};

use crate::arguments::Assignment;
use crate::exit::Exit;
use crate::show::{Screen, tenants};
use crate::{setup, stdio};

#[derive(clap::Subcommand)]
pub enum TenantCommand {
    /// Add a tenant, and print its token.
    Add(SettingsArgs),
    /// Change a tenant's grants and quotas. What is not named stays as it is.
    Set(SettingsArgs),
    /// List the tenants, with what they have used.
    List {
        /// Print JSON.
        #[arg(long)]
        json: bool,
    },
    /// Print a tenant's grants, quotas and usage as JSON.
    Show {
        /// The tenant's name.
        name: String,
    },
    /// Delete a tenant, with its tokens, files, components, workflows and runs.
    Remove {
        /// The tenant's name.
        name: String,
    },
}

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// The tenant's name.
    name: String,
    /// Let it grant an origin or an address range.
    #[arg(long, value_name = "ORIGIN")]
    allow_net: Vec<Destination>,
    /// Let it grant reading a folder among its own files.
    #[arg(long, value_name = "FOLDER")]
    allow_read: Vec<String>,
    /// Let it grant writing a folder among its own files. A new tenant has `.`, which is all of them.
    #[arg(long, value_name = "FOLDER")]
    allow_write: Vec<String>,
    /// Let it open SQLite files, which happens outside the sandbox.
    #[arg(long)]
    allow_sqlite: bool,
    /// Take back an origin, a folder or `sqlite`.
    #[arg(long, value_name = "GRANT")]
    revoke: Vec<String>,
    /// Set a quota, such as memory=4GiB. `tenant show` lists them.
    #[arg(long, value_name = "K=V", value_parser = Assignment::parse)]
    quota: Vec<Assignment>,
}

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print it.
    Add {
        /// The tenant that it is for.
        #[arg(required_unless_present = "operator")]
        tenant: Option<String>,
        /// Make it for the operator, who manages tenants and reads the metrics.
        #[arg(long, conflicts_with = "tenant")]
        operator: bool,
        /// all, read, upload or run:WORKFLOW.
        #[arg(long, default_value = "all")]
        scope: Scope,
    },
    /// List the tokens by their ids.
    List {
        /// Print JSON.
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token at once.
    Revoke {
        /// Its id, or the token itself.
        id: String,
    },
}

impl SettingsArgs {
    /// Changes what the flags name, and nothing else. Grants are revoked before any are added.
    fn apply(&self, mut settings: Settings) -> Result<Settings, Failure> {
        for grant in &self.revoke {
            revoke_grant(&mut settings, grant)?;
        }
        add_once(&mut settings.grants.net, &self.allow_net);
        add_once(&mut settings.grants.read, &self.allow_read);
        add_once(&mut settings.grants.write, &self.allow_write);
        if self.allow_sqlite {
            settings.grants.sqlite = true;
        }
        for Assignment { key, value } in &self.quota {
            set_quota(&mut settings, &key.replace('-', "_"), value)?;
        }
        Ok(settings)
    }
}

/// Takes back an origin, a folder or `sqlite`. It fails if there is no such grant, since a slip of the
/// keyboard must not pass for a revocation.
fn revoke_grant(settings: &mut Settings, grant: &str) -> Result<(), Failure> {
    let grants = &mut settings.grants;
    let before = grants.clone();
    if let Ok(revoked) = grant.parse::<Destination>() {
        grants.net.retain(|destination| *destination != revoked);
    }
    grants.read.retain(|folder| folder != grant);
    grants.write.retain(|folder| folder != grant);
    if grant == "sqlite" {
        grants.sqlite = false;
    }
    if *grants == before {
        return Err(Failure::of(Code::InvalidGrant, format!("the tenant has no grant `{grant}`")));
    }
    Ok(())
}

/// Appends `added`, and drops what the list had of it already.
fn add_once<T: Clone + PartialEq>(list: &mut Vec<T>, added: &[T]) {
    list.retain(|item| !added.contains(item));
    list.extend_from_slice(added);
}

/// The quotas are changed as JSON, so that their names and their values are exactly those of the HTTP API.
fn set_quota(settings: &mut Settings, name: &str, value: &str) -> Result<(), Failure> {
    let mut quotas = serde_json::json!(settings.quotas);
    let Some(quota) = quotas.get_mut(name) else {
        let known = quotas.as_object().into_iter().flat_map(|quotas| quotas.keys());
        return Err(Failure::of(Code::InvalidQuota, format!("there is no quota `{name}`"))
            .hint(did_you_mean(name, known.map(String::as_str))));
    };
    *quota = match value.parse::<u64>() {
        Ok(number) => number.into(),
        Err(_) => value.into(),
    };
    settings.quotas = serde_json::from_value(quotas).map_err(|error| {
        Failure::of(Code::InvalidQuota, format!("`{name}` cannot be `{value}`")).because(&error)
    })?;
    Ok(())
}

/// Prints a new token on standard output, where a script can take it.
fn print(issued: &Issued, screen: &Screen) -> std::io::Result<()> {
    screen
        .note(&format!("This token is shown only now. `sluicegate token revoke {}` revokes it.", issued.id));
    stdio::print(&format!("{}\n", issued.token))
}

pub async fn tenant(command: TenantCommand, screen: &Screen) -> anyhow::Result<Exit> {
    let roster = TenantDirectory::open(setup::store()?)?;
    match command {
        TenantCommand::Add(terms) => {
            print(&roster.add(&terms.name, terms.apply(Settings::default())?).await?, screen)?
        }
        TenantCommand::Set(terms) => {
            roster.set(&terms.name, terms.apply(roster.tenant(&terms.name)?.settings)?).await?
        }
        TenantCommand::List { json: true } => stdio::print_json(&roster.tenants()?)?,
        TenantCommand::List { json: false } => stdio::print(&tenants::list(&roster.tenants()?))?,
        TenantCommand::Show { name } => stdio::print_json(&roster.tenant(&name)?)?,
        TenantCommand::Remove { name } => roster.remove(&name).await?,
    }
    Ok(Exit::Done)
}

pub async fn token(command: TokenCommand, screen: &Screen) -> anyhow::Result<Exit> {
    let roster = TenantDirectory::open(setup::store()?)?;
    match command {
        TokenCommand::Add { tenant, scope, .. } => {
            print(&roster.add_token(tenant.as_deref(), scope).await?, screen)?
        }
        TokenCommand::List { json: true } => stdio::print_json(&roster.tokens()?)?,
        TokenCommand::List { json: false } => stdio::print(&tenants::tokens(&roster.tokens()?))?,
        TokenCommand::Revoke { id } => roster.revoke(&id).await?,
    }
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Size;

    use super::*;

    fn change(settings: Settings, flags: &str) -> Result<Settings, Failure> {
        crate::arguments::parse::<SettingsArgs>(&format!("acme {flags}")).unwrap().apply(settings)
    }

    #[test]
    fn grants_are_added_once_and_only_those_that_exist_can_be_revoked() {
        let first = "--allow-read in --allow-sqlite --allow-net https://example.com";
        let settings = change(Settings::default(), first).unwrap();
        let second = "--allow-read in --revoke . --revoke sqlite --revoke https://example.com:443";
        let settings = change(settings, second).unwrap();
        assert_eq!(settings.grants.read, ["in"]);
        assert!(
            settings.grants.write.is_empty() && settings.grants.net.is_empty() && !settings.grants.sqlite
        );
        assert_eq!(change(settings, "--revoke sqlite").unwrap_err().code, Code::InvalidGrant);
    }

    #[test]
    fn a_quota_takes_a_number_or_a_size_and_a_wrong_one_is_explained() {
        let quotas = change(Settings::default(), "--quota memory=4GiB --quota queued-runs=7").unwrap().quotas;
        assert_eq!(quotas.memory, Size::mib(4096));
        assert_eq!(quotas.queued_runs, 7);

        let unknown = change(Settings::default(), "--quota memroy=1").unwrap_err();
        assert!(unknown.hints[0].contains("`memory`"), "{:?}", unknown.hints);
        let invalid = change(Settings::default(), "--quota concurrent_runs=0").unwrap_err();
        assert_eq!(invalid.message, "`concurrent_runs` cannot be `0`");
    }
}
