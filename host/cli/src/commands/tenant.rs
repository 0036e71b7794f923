//! `sluicegate tenant` and `sluicegate token`, which work on the data folder whether or not a server is running.

use sluicegate_runtime::{Code, Failure};
use sluicegate_server::{Issued, Roster, Scope, Settings};
use sluicegate_workflow::{Destination, did_you_mean};

use crate::arguments::Assignment;
use crate::exit::Exit;
use crate::show::{Screen, tenants};
use crate::{setup, stdio};

#[derive(clap::Subcommand)]
pub enum TenantCommand {
    /// Add a tenant, and print its token.
    Add(Terms),
    /// Change a tenant's grants and quotas. What is not named stays as it is.
    Set(Terms),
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
pub struct Terms {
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

impl Terms {
    fn apply(&self, mut settings: Settings) -> Result<Settings, Failure> {
        for grant in &self.revoke {
            let (before, grants) = (settings.grants.clone(), &mut settings.grants);
            grants.net.retain(|destination| grant.parse().as_ref() != Ok(destination));
            [&mut grants.read, &mut grants.write]
                .into_iter()
                .for_each(|folders| folders.retain(|folder| folder != grant));
            grants.sqlite &= grant != "sqlite";
            if *grants == before {
                return Err(Failure::of(Code::InvalidGrant, format!("the tenant has no grant `{grant}`")));
            }
        }
        fn add<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
            list.retain(|item| !more.contains(item));
            list.extend_from_slice(more);
        }
        add(&mut settings.grants.net, &self.allow_net);
        add(&mut settings.grants.read, &self.allow_read);
        add(&mut settings.grants.write, &self.allow_write);
        settings.grants.sqlite |= self.allow_sqlite;
        for Assignment { key, value } in &self.quota {
            let (mut quotas, key) = (serde_json::json!(settings.quotas), key.replace('-', "_"));
            let known = quotas.as_object().cloned().unwrap_or_default();
            let unknown = || {
                Failure::of(Code::InvalidQuota, format!("there is no quota `{key}`"))
                    .hint(did_you_mean(&key, known.keys().map(String::as_str)))
            };
            *quotas.get_mut(&key).ok_or_else(unknown)? =
                value.parse::<u64>().map_or_else(|_| value.as_str().into(), Into::into);
            settings.quotas = serde_json::from_value(quotas).map_err(|error| {
                Failure::of(Code::InvalidQuota, format!("`{key}` cannot be `{value}`")).because(&error)
            })?;
        }
        Ok(settings)
    }
}

fn print(issued: &Issued, screen: &Screen) -> std::io::Result<()> {
    screen
        .note(&format!("This token is shown only now. `sluicegate token revoke {}` revokes it.", issued.id));
    stdio::print(&format!("{}\n", issued.token))
}

pub async fn tenant(command: TenantCommand, screen: &Screen) -> anyhow::Result<Exit> {
    let roster = Roster::open(setup::store()?)?;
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
    let roster = Roster::open(setup::store()?)?;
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
