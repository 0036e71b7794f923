//! What a request says in its path, its query and its headers.

use std::convert::Infallible;
use std::error::Error;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use aide::operation::{ParamLocation, add_parameters, parameters_from_schema};
use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use schemars::{JsonSchema, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::{Failure, Variables};

use crate::api::docs::{add_fields_as_parameters, add_header};
use crate::api::problem::Problem;
use crate::failures::bad_request;
use crate::tenant::Bindings;

const MAX_IDEMPOTENCY_KEY_LENGTH: usize = 255;

/// For axum's `Path`, where the route has `{name}`.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct ByName {
    pub(crate) name: String,
}

/// For axum's `Path`, where the route has `{id}`.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct ById {
    pub(crate) id: String,
}

/// For axum's `Path`, where the route has `{*path}`.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct ByPath {
    pub(crate) path: String,
}

/// axum's `Query`, with a problem document for its refusal.
pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(axum::extract::Query(query)) => Ok(Self(query)),
            Err(rejection) => {
                let cause = rejection.source().map(ToString::to_string).unwrap_or_default();
                Err(bad_request(format!("the query is not valid: {cause}")).into())
            }
        }
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let schema = T::json_schema(&mut context.schema);
        add_fields_as_parameters(context, operation, schema, ParamLocation::Query);
    }
}

/// A query of `var.NAME=value` parameters, and no others.
pub(crate) struct VarParams(pub(crate) Variables);

impl<S: Sync> FromRequestParts<S> for VarParams {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = prefixed_parameters(&parts.uri, "var.")?;
        Ok(Self(pairs.into_iter().map(|(name, value)| (name, value.into())).collect()))
    }
}

impl OperationInput for VarParams {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        describe_prefixed(context, operation, "var", "Each `var.NAME=value` sets a variable.");
    }
}

/// A query of `use.REFERENCE=TARGET` parameters, and no others.
pub(crate) struct UseParams(pub(crate) Bindings);

impl<S: Sync> FromRequestParts<S> for UseParams {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(Bindings::from_iter(prefixed_parameters(&parts.uri, "use.")?)))
    }
}

impl OperationInput for UseParams {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let description = "`use.REFERENCE=NAME@sha256:…` has a `use` in the file, such as a path, \
            stand for an uploaded component.";
        describe_prefixed(context, operation, "use", description);
    }
}

/// The query's parameters, with `prefix` taken off their names. One that lacks it is an error.
fn prefixed_parameters(uri: &Uri, prefix: &str) -> Result<Vec<(String, String)>, Failure> {
    let mut parameters = Vec::new();
    for (key, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        let Some(name) = key.strip_prefix(prefix) else {
            return Err(bad_request(format!("unknown parameter `{key}`"))
                .hint(format!("write it as `{prefix}NAME=value`")));
        };
        parameters.push((name.to_owned(), value.into_owned()));
    }
    Ok(parameters)
}

/// OpenAPI describes parameters whose names are the client's as one object that is "exploded".
fn describe_prefixed(context: &mut GenContext, operation: &mut Operation, name: &str, description: &str) {
    let schema = json_schema!({ "properties": {
        name: { "type": "object", "additionalProperties": { "type": "string" }, "description": description },
    } });
    let mut parameters = parameters_from_schema(context, schema, ParamLocation::Query);
    for parameter in &mut parameters {
        parameter.parameter_data_mut().explode = Some(true);
    }
    add_parameters(context, operation, parameters);
}

pub(crate) struct IdempotencyKey(pub(crate) Option<String>);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Some(value) = parts.headers.get("idempotency-key") else { return Ok(Self(None)) };
        // Some clients put the key in quotes, and some do not.
        let key = value.to_str().unwrap_or_default().trim_matches('"');
        if key.is_empty() || key.len() > MAX_IDEMPOTENCY_KEY_LENGTH {
            return Err(bad_request("an `Idempotency-Key` is 1 to 255 characters of ASCII").into());
        }
        Ok(Self(Some(key.to_owned())))
    }
}

impl OperationInput for IdempotencyKey {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let description =
            "A repeat with the same key gets 200 and the first run, for as long as that is kept.";
        add_header(context, operation, "Idempotency-Key", description);
    }
}

/// The number of the last log line that the client has. It is 0 if the header is absent or no number.
pub(crate) struct LastEventId(pub(crate) i64);

impl<S: Sync> FromRequestParts<S> for LastEventId {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let number = parts.headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
        Ok(Self(number.unwrap_or(0)))
    }
}

impl OperationInput for LastEventId {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        add_header(
            context,
            operation,
            "Last-Event-ID",
            "Leaves out the log lines up to the one with this id.",
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixed_parameters_are_decoded_and_any_other_is_refused() {
        let parse = |uri| prefixed_parameters(&Uri::from_static(uri), "use.");
        assert_eq!(parse("/"), Ok(vec![]));
        assert_eq!(parse("/?use..%2Fa.wasm=a+b"), Ok(vec![("./a.wasm".to_owned(), "a b".to_owned())]));
        assert_eq!(parse("/?use.a=1&b=2").unwrap_err().message, "unknown parameter `b`");
    }
}
