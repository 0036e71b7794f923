//! The OpenAPI document, whose schemas come from the types that the routes read and write.

use schemars::JsonSchema;
use schemars::generate::{SchemaGenerator, SchemaSettings};
use serde_json::{Value, json};

use super::access::Needs;
use super::problem;

pub(super) struct Document {
    paths: Value,
    schemas: SchemaGenerator,
}

/// One route's part of the document.
pub(super) struct Operation<'a> {
    entry: &'a mut Value,
    schemas: &'a mut SchemaGenerator,
}

impl Document {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { paths: json!({}), schemas: settings.into_generator() }
    }

    pub(super) fn operation(
        &mut self,
        route: &str,
        summary: &str,
        access: Option<(&str, Needs)>,
    ) -> Operation<'_> {
        let route = route.replace("{*", "{");
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Vec<Value> =
            names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect();
        let words: Vec<&str> = route
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !["", "v1"].contains(word))
            .collect();
        let problem = json!({ "application/problem+json": { "schema": self.schemas.subschema_for::<problem::Document>() } });
        let entry = &mut self.paths[path][method.to_lowercase()];
        *entry = json!({
            "operationId": words.join("_").to_lowercase(),
            "tags": words.get(1..2),
            "summary": summary,
            "parameters": parameters,
            "security": access.iter().map(|(party, _)| json!({ *party: [] })).collect::<Vec<_>>(),
            "responses": { "default": { "description": "A problem.", "content": problem } },
        });
        if let Some((_, needs)) = access {
            entry["description"] = format!("The token's scope is {}.", needs.scopes()).into();
        }
        Operation { entry, schemas: &mut self.schemas }
    }

    pub(super) fn finish(mut self) -> Value {
        let bearer = |description| json!({ "type": "http", "scheme": "bearer", "description": description });
        json!({
            "openapi": "3.1.0",
            "info": { "title": "Sluicegate", "version": env!("CARGO_PKG_VERSION") },
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {
                    "tenant": bearer("From `sluicegate tenant add` or `sluicegate token add`."),
                    "operator": bearer("From `sluicegate token add --operator`."),
                },
            },
        })
    }
}

impl Operation<'_> {
    fn parameter(self, parameter: Value) -> Self {
        self.entry["parameters"].as_array_mut().into_iter().for_each(|all| all.push(parameter.clone()));
        self
    }

    /// Each field of `T` is a parameter of the query.
    pub(super) fn query<T: JsonSchema>(mut self) -> Self {
        let schema = T::json_schema(self.schemas).to_value();
        for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
            self = self.parameter(json!({ "name": name, "in": "query", "description": schema["description"], "schema": schema }));
        }
        self
    }

    /// Any number of parameters whose names are the client's.
    pub(super) fn free_query(self, name: &str, description: &str) -> Self {
        let schema = json!({ "type": "object", "additionalProperties": { "type": "string" } });
        self.parameter(json!({ "name": name, "in": "query", "description": description, "explode": true, "schema": schema }))
    }

    pub(super) fn header(self, name: &str, description: &str) -> Self {
        self.parameter(json!({ "name": name, "in": "header", "description": description, "schema": { "type": "string" } }))
    }

    pub(super) fn takes<T: JsonSchema>(self) -> Self {
        self.entry["requestBody"] =
            json!({ "content": { "application/json": { "schema": self.schemas.subschema_for::<T>() } } });
        self
    }

    pub(super) fn takes_raw(self, kind: &str) -> Self {
        self.entry["requestBody"] = json!({ "content": { kind: {} } });
        self
    }

    fn responds(self, statuses: &[u16], content: &Value) {
        for status in statuses {
            let description =
                axum::http::StatusCode::from_u16(*status).ok().and_then(|status| status.canonical_reason());
            self.entry["responses"][status.to_string()] =
                json!({ "description": description, "content": content });
        }
    }

    pub(super) fn gives<T: JsonSchema>(self, statuses: &[u16]) {
        let content = json!({ "application/json": { "schema": self.schemas.subschema_for::<T>() } });
        self.responds(statuses, &content);
    }

    pub(super) fn gives_raw(self, kind: &str) {
        self.responds(&[200], &json!({ kind: {} }));
    }

    pub(super) fn gives_nothing(self, statuses: &[u16]) {
        self.responds(statuses, &json!({}));
    }
}
