//! The OpenAPI document, which `aide` derives from the handlers' types.
//!
//! Each extractor describes what it reads by implementing `OperationInput`, and each response describes
//! itself by implementing `OperationOutput`. The schemas come from `schemars`, so the doc comments of the
//! types in requests and responses are what the API's users read. This module adds what is the same for
//! all operations.

use aide::axum::ApiRouter;
use aide::generate::GenContext;
use aide::openapi::{OpenApi, Operation, ReferenceOr, SecurityScheme, StatusCode};
use aide::operation::{ParamLocation, add_parameters, parameters_from_schema};
use aide::transform::{TransformOpenApi, TransformOperation};
use aide::util::iter_operations_mut;
use axum::Router;
use bytes::Bytes;
use schemars::generate::SchemaSettings;
use schemars::{Schema, json_schema};

use super::extract::access::{OPERATOR_SCHEME, TENANT_SCHEME, states_who_may_use_it};
use super::problem::Problem;

/// Builds the routes, and returns them with their description.
///
/// It panics if a handler does not say who may use it.
pub(super) fn describe<S>(routes: impl FnOnce() -> ApiRouter<S>) -> (Router<S>, OpenApi)
where
    S: Clone + Send + Sync + 'static,
{
    // aide writes schemas as the routes are added, and by default in an older dialect than OpenAPI 3.1 has.
    aide::generate::in_context(|context| {
        context.schema = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into())
            .into_generator();
    });
    aide::generate::strip_query_null_types(false);

    let mut openapi = OpenApi::default();
    let router = routes().finish_api_with(&mut openapi, describe_api);
    for (path, item) in openapi.paths.iter_mut().flat_map(|paths| &mut paths.paths) {
        let ReferenceOr::Item(item) = item else { continue };
        for (method, operation) in iter_operations_mut(item) {
            assert!(
                states_who_may_use_it(operation),
                "the handler of {method} {path} must take `AsTenant`, `AsOperator` or `Anyone`"
            );
            name_operation(operation, method, path);
            name_statuses(operation);
        }
    }
    (router, openapi)
}

fn describe_api(api: TransformOpenApi<'_>) -> TransformOpenApi<'_> {
    api.title("Sluicegate")
        .version(env!("CARGO_PKG_VERSION"))
        .security_scheme(
            TENANT_SCHEME,
            bearer_token("From `sluicegate tenant add` or `sluicegate token add`."),
        )
        .security_scheme(OPERATOR_SCHEME, bearer_token("From `sluicegate token add --operator`."))
        .default_response::<Problem>()
}

fn bearer_token(description: &str) -> SecurityScheme {
    SecurityScheme::Http {
        scheme: "bearer".to_owned(),
        bearer_format: None,
        description: Some(description.to_owned()),
        extensions: Default::default(),
    }
}

/// Gives `GET /v1/runs/{id}` the id `get_runs_id` and the tag `runs`. Generated clients are named by these.
fn name_operation(operation: &mut Operation, method: &str, path: &str) {
    let words: Vec<&str> =
        path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !matches!(*word, "" | "v1")).collect();
    operation.operation_id = Some(format!("{method}_{}", words.join("_")));
    if let Some(first) = words.first() {
        operation.tags.push((*first).to_owned());
    }
}

/// OpenAPI requires each response to have a description, and its status in words is one.
fn name_statuses(operation: &mut Operation) {
    for (status, response) in operation.responses.iter_mut().flat_map(|all| &mut all.responses) {
        if let (StatusCode::Code(code), ReferenceOr::Item(response)) = (status, response)
            && let Ok(status) = axum::http::StatusCode::from_u16(*code)
        {
            response.description = status.canonical_reason().unwrap_or_default().to_owned();
        }
    }
}

/// The document as it is served. OpenAPI has no wildcards, so axum's `{*path}` becomes `{path}`.
pub(super) fn to_json(mut openapi: OpenApi) -> Bytes {
    if let Some(paths) = &mut openapi.paths {
        paths.paths = paths.paths.drain(..).map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    }
    serde_json::to_vec(&openapi).expect("an OpenAPI document is JSON").into()
}

pub(super) fn summary(text: &'static str) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |operation| operation.summary(text)
}

/// Describes a header that a request may have.
pub(super) fn add_header(context: &mut GenContext, operation: &mut Operation, name: &str, description: &str) {
    let schema = json_schema!({ "properties": { name: { "type": "string", "description": description } } });
    add_fields_as_parameters(context, operation, schema, ParamLocation::Header);
}

/// Describes each field of the object that `schema` is for as a parameter.
pub(super) fn add_fields_as_parameters(
    context: &mut GenContext,
    operation: &mut Operation,
    schema: Schema,
    location: ParamLocation,
) {
    let parameters = parameters_from_schema(context, schema, location);
    add_parameters(context, operation, parameters);
}
