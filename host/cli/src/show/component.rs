//! A component's description, laid out for a person.

use serde_json::Value;
use sluicegate_runtime::{Arity, Description, Port};

use super::table::{cell, table};

const WIDTH: usize = 300;

/// Titled tables of its ports, its configuration and its needs.
pub fn sections(description: &Description) -> Vec<(&'static str, Vec<Vec<String>>)> {
    let needs = &description.needs;
    let grants = (!needs.grants.is_empty()).then(|| needs.grants.to_string());
    let needs = grants.into_iter().chain(needs.memory.map(|memory| format!("memory: {memory}")));
    let mut sections = vec![
        ("Inputs", description.inputs.iter().map(port).collect()),
        ("Outputs", description.outputs.iter().map(port).collect()),
        ("Configuration", description.config_schema.as_ref().map(keys).unwrap_or_default()),
        ("Needs", needs.map(|need| vec![cell(&need, WIDTH)]).collect::<Vec<_>>()),
    ];
    sections.retain(|(_, rows)| !rows.is_empty());
    sections
}

pub fn render(description: &Description, imports: &[String]) -> String {
    let mut text = format!(
        "{} {}\n{}\n",
        description.name,
        cell(&description.version, 40),
        cell(&description.summary, WIDTH)
    );
    let imports = ("Imports", imports.iter().map(|name| vec![cell(name, WIDTH)]).collect());
    for (title, rows) in sections(description).into_iter().chain([imports]) {
        text += &format!("\n{title}\n{}", table("  ", &rows));
    }
    text
}

fn port(port: &Port) -> Vec<String> {
    let arity = if port.arity == Arity::One { String::new() } else { format!(", {}", port.arity) };
    vec![port.name.clone(), format!("{}{arity}", port.content), cell(&port.summary, WIDTH)]
}

/// The top-level keys of a schema: name, type, and meaning.
fn keys(schema: &Value) -> Vec<Vec<String>> {
    let row = |(name, key): (&String, &Value)| {
        let required =
            schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let default =
            key.get("default").filter(|value| !value.is_null()).map(|value| format!(", default {value}"));
        let kind = kinds(schema, key, 0).join(" or ")
            + &default.unwrap_or_else(|| if required { ", required" } else { "" }.to_owned());
        vec![cell(name, 60), cell(&kind, 100), cell(key["description"].as_str().unwrap_or_default(), WIDTH)]
    };
    schema["properties"].as_object().into_iter().flatten().map(row).collect()
}

/// The types or the literal values that a part of a schema allows, other than null.
fn kinds(root: &Value, part: &Value, depth: usize) -> Vec<String> {
    let list = |key: &str| {
        part[key].as_array().cloned().unwrap_or_else(|| part.get(key).cloned().into_iter().collect())
    };
    let target = part["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?)).cloned();
    let inner = list("anyOf").into_iter().chain(list("oneOf")).chain(target).filter(|_| depth < 3).take(12);
    let literals: Vec<String> = list("enum").iter().chain(&list("const")).map(Value::to_string).collect();
    let types = list("type").iter().filter_map(Value::as_str).map(str::to_owned).collect();
    let mut kinds = if literals.is_empty() { types } else { literals };
    kinds.extend(inner.flat_map(|inner| self::kinds(root, &inner, depth + 1)));
    kinds.retain(|kind| kind != "null");
    kinds
}
