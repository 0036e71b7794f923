//! Every path of the API, with its methods. Each handler's signature says who may use it.

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::axum::routing::{delete_with, get_with, post_with, put_with};

use super::Api;
use super::docs::summary;
use super::handlers::{
    agents, call, components, events, files, monitoring, runs, schedules, secrets, tenants, tokens, workflows,
};

#[rustfmt::skip]
pub(super) fn all() -> ApiRouter<Arc<Api>> {
    ApiRouter::new()
        .api_route("/v1/components",
            get_with(components::list, summary("List the current version of each component")))
        .api_route("/v1/components/{name}",
            get_with(components::versions, summary("List a component's versions, the current one first"))
            .put_with(components::put, summary("Upload a component, which is compiled and checked against what uses it"))
            .delete_with(components::delete, summary("Delete a component, or the version NAME@sha256:…")))

        .api_route("/v1/workflows",
            get_with(workflows::list, summary("List the workflows")))
        .api_route("/v1/workflows/{name}",
            get_with(workflows::show, summary("Show a workflow"))
            .put_with(workflows::put, summary("Check a workflow and store it"))
            .delete_with(workflows::delete, summary("Delete a workflow. Its runs stay")))
        .api_route("/v1/workflows/{name}/outline",
            get_with(workflows::outline, summary("What a client must know in order to run a workflow")))
        .api_route("/v1/workflows/{name}/call",
            post_with(call::call, summary(
                "Stream the body through a pipeline and back. A failure after the first byte breaks the response")))
        .api_route("/v1/workflows/{name}/runs",
            post_with(runs::start, summary("Start a recorded run, with the body as its input")))

        .api_route("/v1/schedules",
            get_with(schedules::list, summary("List the schedules")))
        .api_route("/v1/schedules/{name}",
            get_with(schedules::show, summary("Show a schedule"))
            .put_with(schedules::put, summary("Have a workflow run at set times"))
            .delete_with(schedules::delete, summary("Delete a schedule")))

        .api_route("/v1/runs",
            get_with(runs::list, summary("List the runs and failed calls, newest first")))
        .api_route("/v1/runs/{id}",
            get_with(runs::show, summary("The report so far"))
            .delete_with(runs::delete, summary("Delete a run that is not running")))
        .api_route("/v1/runs/{id}/history",
            get_with(runs::history, summary("Earlier tries and attempts")))
        .api_route("/v1/runs/{id}/logs",
            get_with(runs::logs, summary("Log lines, oldest first")))
        .api_route("/v1/runs/{id}/stop",
            post_with(runs::stop, summary("Start no more steps")))
        .api_route("/v1/runs/{id}/restart",
            post_with(runs::restart, summary("Go on with a run that failed or was stopped")))
        .api_route("/v1/runs/{id}/events",
            get_with(events::follow, summary(
                "`log` events, `report` events as it runs, and an `end` event with the last report")))

        .api_route("/v1/secrets",
            get_with(secrets::list, summary("List the names of the secrets. No route gives a value")))
        .api_route("/v1/secrets/{name}",
            put_with(secrets::put, summary("Set a secret to the body, exactly as it is"))
            .delete_with(secrets::delete, summary("Delete a secret")))

        .api_route("/v1/files",
            get_with(files::list, summary("List the files")))
        .api_route("/v1/files/{*path}",
            get_with(files::download, summary("Download a file"))
            .put_with(files::put, summary("Upload a file, whole or not at all"))
            .delete_with(files::delete, summary("Delete a file, or a folder that is empty")))

        .api_route("/v1/agents",
            get_with(agents::list, summary("List the agents, without their entries")))
        .api_route("/v1/agents/{name}",
            get_with(agents::show, summary("Show an agent, with its first 100 failed and parked entries"))
            .put_with(agents::put, summary("Check an agent's file, store it and start it"))
            .delete_with(agents::delete, summary("Stop an agent, and forget it and its position")))
        .api_route("/v1/agents/{name}/start",
            post_with(agents::start, summary("Start an agent that is stopped or has failed")))
        .api_route("/v1/agents/{name}/stop",
            post_with(agents::stop, summary("Stop an agent")))
        .api_route("/v1/agents/{name}/retry",
            post_with(agents::retry, summary("Resubmit failed and parked entries at the next poll")))
        .api_route("/v1/agents/{name}/skip",
            post_with(agents::skip, summary("Set aside the entry that made an agent fail, and start it")))

        .api_route("/v1/tenants",
            get_with(tenants::list, summary("List the tenants"))
            .post_with(tenants::add, summary("Add a tenant, and give its first token")))
        .api_route("/v1/tenants/{name}",
            get_with(tenants::show, summary("Show a tenant"))
            .put_with(tenants::set, summary("Replace a tenant's grants and quotas"))
            .delete_with(tenants::remove, summary("Delete a tenant, with all that is its own")))

        .api_route("/v1/tokens",
            get_with(tokens::list, summary("List the tokens"))
            .post_with(tokens::add, summary("Make a token for a tenant")))
        .api_route("/v1/tokens/{id}",
            delete_with(tokens::revoke, summary("Revoke a token at once")))

        .api_route("/healthz",
            get_with(monitoring::health, summary("Whether the server is up and can read its store")))
        .api_route("/v1/usage",
            get_with(monitoring::usage, summary("What the tenant has used, and its grants and quotas")))
        .api_route("/metrics",
            get_with(monitoring::metrics, summary("Requests, and each tenant's usage, for Prometheus")))
        .api_route("/openapi.json",
            get_with(monitoring::openapi, summary("This document")))
}
