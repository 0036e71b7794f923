//! `sluicegate deploy`
//!
//! A workflow or an agent refers to components by paths and registries that a server cannot read. So each
//! such component is uploaded first. The file is then sent unchanged, with a *binding* for each reference
//! that pins it to what was uploaded. The server checks the whole before it accepts it.
//!
//! With `--store` and no server, a pipeline is published to Temporal's shared store instead, where
//! workers find it by its name.

use std::path::Path;

use indexmap::IndexMap;
use reqwest::Method;
use serde::Deserialize;
use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_runtime::{Code, Failure, Runtime, Variables, Wasm, Workflow};
use sluicegate_workflow::{Agent, Pointer, Source};

use crate::backend::server::default_name;
use crate::backend::{BackendArgs, Client};
use crate::exit::Exit;
use crate::setup::{self, PoolSize};
use crate::show::Screen;

#[derive(clap::Args)]
pub struct Args {
    /// A workflow's or an agent's file, or a .wasm file.
    file: String,
    /// Its name there [default: the file's, without its ending].
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    backend: BackendArgs,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let name = args.name.as_deref().unwrap_or_else(|| default_name(&args.file));
    if let Some(client) = args.backend.server.client()? {
        Deployer { client, screen }.deploy(&args.file, name).await?;
    } else if let Some(store) = &args.backend.temporal.store {
        publish(&args, store, name, screen).await?;
    } else {
        let hint = "give `--server URL` or set SLUICEGATE_SERVER; for Temporal's workers, give `--store URL`";
        return Err(Failure::of(Code::InvalidArguments, "there is nowhere to deploy to").hint(hint).into());
    }
    Ok(Exit::Done)
}

/// Checks a pipeline, and puts it in Temporal's shared store with its components.
#[cfg_attr(not(feature = "temporal"), expect(unused_variables, reason = "there is no shared store to open"))]
async fn publish(args: &Args, store: &str, name: &str, screen: &Screen) -> Result<(), Failure> {
    let workflow = Workflow::read(&args.file)?;
    let runtime = setup::runtime(screen, PoolSize::for_workflow(&workflow))?;
    let codes = runtime.fetch_all(&workflow, ActivityCodes::new()).await?;
    let program = runtime.program(workflow, &codes).await?;
    // Preparing the steps checks their pipes and their configuration.
    program.steps(&Variables::new()).await?;

    args.backend.temporal.check_supported()?;
    #[cfg(feature = "temporal")]
    sluicegate_temporal::Bucket::open(store).await?.publish(name, &program, &codes).await?;
    screen.note(&format!("Published the pipeline `{name}`."));
    Ok(())
}

struct Deployer<'a> {
    client: Client,
    screen: &'a Screen,
}

/// Why a component is uploaded, which decides what becomes of the workflows that use it by its bare name.
#[derive(Clone, Copy, PartialEq)]
enum Upload {
    /// It was asked for. They use the new version from here on.
    Standalone,
    /// The file that is being deployed needs it. They stay as they are.
    Dependency,
}

#[derive(Deserialize)]
struct DeployResponse {
    #[serde(default)]
    warnings: Vec<Failure>,
}

impl Deployer<'_> {
    async fn deploy(&self, file: &str, name: &str) -> Result<(), Failure> {
        if file.to_lowercase().ends_with(".wasm") {
            let wasm = Wasm::read(Path::new("."), file)?;
            self.upload(name, &wasm, Upload::Standalone).await?;
            return Ok(());
        }
        let source = Source::read(Path::new(file))?;
        if Agent::is_agent_file(&source) {
            // A `name` in an agent's file comes before the one from the command line.
            let agent = Agent::from_source(source.clone(), name)?;
            self.deploy_definition("agent", agent.name(), &source, agent.uses()).await
        } else {
            let workflow = Workflow::from_source(source.clone())?;
            self.deploy_definition("workflow", name, &source, workflow.uses()).await
        }
    }

    /// `kind` is `workflow` or `agent`. `uses` has each reference to a component, and where it stands.
    async fn deploy_definition(
        &self,
        kind: &str,
        name: &str,
        source: &Source,
        uses: IndexMap<&str, Pointer>,
    ) -> Result<(), Failure> {
        let runtime = setup::runtime(self.screen, PoolSize::SMALLEST)?;
        let standard_names: Vec<String> =
            runtime.built_in().map(|standard| standard.label().to_owned()).collect();
        let mut bindings = Vec::new();
        for (reference, position) in uses {
            // A bare name is a standard activity, or a component that is on the server already.
            if Runtime::is_bare(reference) {
                continue;
            }
            let wasm = setup::fetch_wasm(&runtime, reference, &source.folder)
                .await
                .map_err(|failure| source.locate(&position, failure))?;
            let pinned =
                self.upload(&dependency_name(reference, &standard_names), &wasm, Upload::Dependency).await?;
            bindings.push((format!("use.{reference}"), pinned));
        }

        let request = self.client.request(Method::PUT, &[&format!("{kind}s"), name]);
        let response: DeployResponse =
            Client::fetch_json(request.query(&bindings).body(source.text.clone())).await?;
        for warning in &response.warnings {
            self.screen.warning(warning);
        }
        self.screen.note(&format!("Deployed the {kind} `{name}`."));
        Ok(())
    }

    /// Uploads a component, and gives the reference that pins it.
    async fn upload(&self, name: &str, wasm: &Wasm, upload: Upload) -> Result<String, Failure> {
        let request = self
            .client
            .request(Method::PUT, &["components", name])
            .query(&[("aside", upload == Upload::Dependency)])
            .body(wasm.bytes().clone());
        self.screen.spinner(&format!("Uploading {}", wasm.label()));
        Client::send(request).await?;
        self.screen.clear();
        let pinned = format!("{name}@{}", wasm.digest());
        self.screen.note(&format!("Uploaded {pinned}"));
        Ok(pinned)
    }
}

/// Chooses a name that a server accepts for a component that a file refers to.
fn dependency_name(reference: &str, standard_names: &[String]) -> String {
    let name = default_name(reference).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    // Under its own name it would hide the standard activity from the tenant's later workflows.
    if standard_names.contains(&name) { name + ".wasm" } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_gets_a_plain_name_that_hides_no_standard_activity() {
        let standard = ["gzip", "read-file"].map(String::from);
        assert_eq!(dependency_name("../build/to-upper.wasm", &standard), "to-upper");
        assert_eq!(dependency_name("./café au.lait.wasm", &standard), "caf__au_lait");
        assert_eq!(dependency_name("oci://example.com/team/gzip:2", &standard), "gzip.wasm");
    }
}
