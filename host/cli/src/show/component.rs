//! A component's description, laid out for a person.

use serde_json::Value;
use sluicegate_runtime::{Arity, Description, Needs, Port};

use super::table::{cell, table};

const CELL_WIDTH: usize = 300;

/// A schema comes from a guest and may refer to itself, so the walk through it is bounded in depth and
/// in breadth.
const MAX_SCHEMA_DEPTH: usize = 3;
const MAX_ALTERNATIVES: usize = 12;

type Row = Vec<String>;

pub fn render(description: &Description, imports: &[String]) -> String {
    let version = cell(&description.version, 40);
    let summary = cell(&description.summary, CELL_WIDTH);
    let mut text = format!("{} {version}\n{summary}\n", description.name);

    let sections: [(&str, Vec<Row>); 4] = [
        ("Inputs", description.inputs.iter().map(port_row).collect()),
        ("Outputs", description.outputs.iter().map(port_row).collect()),
        ("Configuration", description.config_schema.as_ref().map(configuration_rows).unwrap_or_default()),
        ("Needs", need_rows(&description.needs)),
    ];
    for (title, rows) in sections {
        if !rows.is_empty() {
            text += &section(title, &rows);
        }
    }
    let imports: Vec<Row> = imports.iter().map(|name| vec![cell(name, CELL_WIDTH)]).collect();
    text + &section("Imports", &imports)
}

fn section(title: &str, rows: &[Row]) -> String {
    format!("\n{title}\n{}", table("  ", rows))
}

fn port_row(port: &Port) -> Row {
    let content = match port.arity {
        Arity::One => port.content.to_string(),
        _ => format!("{}, {}", port.content, port.arity),
    };
    vec![port.name.clone(), content, cell(&port.summary, CELL_WIDTH)]
}

fn need_rows(needs: &Needs) -> Vec<Row> {
    let mut rows = Vec::new();
    if !needs.grants.is_empty() {
        rows.push(vec![cell(&needs.grants.to_string(), CELL_WIDTH)]);
    }
    if let Some(memory) = needs.memory {
        rows.push(vec![format!("memory: {memory}")]);
    }
    rows
}

/// Gives the name, the type and the meaning of each top-level key of a JSON Schema.
fn configuration_rows(schema: &Value) -> Vec<Row> {
    let Some(properties) = schema["properties"].as_object() else { return Vec::new() };
    let mut rows = Vec::new();
    for (name, property) in properties {
        let mut types = allowed_types(schema, property, 0).join(" or ");
        let default = &property["default"];
        if !default.is_null() {
            types += &format!(", default {default}");
        } else if is_required(schema, name) {
            types += ", required";
        }
        let meaning = property["description"].as_str().unwrap_or_default();
        rows.push(vec![cell(name, 60), cell(&types, 100), cell(meaning, CELL_WIDTH)]);
    }
    rows
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

/// The literal values that a part of the schema `root` allows, or else its types. Null is left out.
fn allowed_types(root: &Value, part: &Value, depth: usize) -> Vec<String> {
    let literals = keyword(part, "enum").iter().chain(keyword(part, "const"));
    let mut types: Vec<String> = literals.map(Value::to_string).collect();
    if types.is_empty() {
        types = keyword(part, "type").iter().filter_map(Value::as_str).map(str::to_owned).collect();
    }
    if depth < MAX_SCHEMA_DEPTH {
        let alternatives =
            keyword(part, "anyOf").iter().chain(keyword(part, "oneOf")).chain(referenced_part(root, part));
        for alternative in alternatives.take(MAX_ALTERNATIVES) {
            types.extend(allowed_types(root, alternative, depth + 1));
        }
    }
    types.retain(|name| name != "null");
    types
}

/// The values of a keyword that may hold either one value or a list.
fn keyword<'a>(part: &'a Value, name: &str) -> &'a [Value] {
    match part.get(name) {
        Some(Value::Array(values)) => values,
        Some(value) => std::slice::from_ref(value),
        None => &[],
    }
}

fn referenced_part<'a>(root: &'a Value, part: &Value) -> Option<&'a Value> {
    let pointer = part["$ref"].as_str()?.strip_prefix('#')?;
    root.pointer(pointer)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_shows_its_types_and_its_default_or_that_it_is_required() {
        let schema = json!({
            "properties": {
                "path": { "type": "string", "description": "The file." },
                "limit": { "type": ["integer", "null"], "default": null },
                "mode": { "$ref": "#/$defs/Mode", "default": "new" },
            },
            "required": ["path"],
            "$defs": { "Mode": { "oneOf": [{ "type": "string", "const": "new" }, { "enum": ["add"] }] } },
        });
        assert_eq!(
            configuration_rows(&schema),
            [
                ["path", "string, required", "The file."],
                ["limit", "integer", ""],
                ["mode", r#""new" or "add", default "new""#, ""],
            ]
        );
    }

    #[test]
    fn a_schema_that_refers_to_itself_is_not_followed_for_ever() {
        let schema = json!({ "type": "object", "$ref": "#" });
        assert_eq!(allowed_types(&schema, &schema, 0), ["object"; MAX_SCHEMA_DEPTH + 1]);
    }
}
