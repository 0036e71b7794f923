//! A workflow as a Mermaid flowchart.

use std::collections::HashMap;

use indexmap::IndexMap;
use sluicegate_runtime::{Pipeline, Workflow};
use sluicegate_workflow::{Body, Condition, Step, Then};

pub fn mermaid(workflow: &Workflow, pipelines: &IndexMap<String, Pipeline>) -> String {
    let mut chart = Chart { pipelines, ids: HashMap::new(), boxes: String::new(), arrows: String::new() };
    [workflow.root()]
        .into_iter()
        .chain(workflow.root().exceptions.values())
        .for_each(|step| chart.step(step, 1));
    format!("flowchart TD\n{}{}", chart.boxes, chart.arrows)
}

struct Chart<'a> {
    pipelines: &'a IndexMap<String, Pipeline>,
    /// Names may be Mermaid's own words, so nodes are numbered.
    ids: HashMap<String, usize>,
    boxes: String,
    arrows: String,
}

/// Text in quotes, with all that Mermaid or HTML could act on written as a character's number.
fn label(text: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || " -_.,:()=".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    format!("\"{}\"", text.chars().map(safe).collect::<String>())
}

fn test(condition: Condition) -> String {
    match condition {
        Condition::Equals(value) => format!("= {value}"),
        Condition::NotEquals(value) => format!("≠ {value}"),
        Condition::LessThan(value) => format!("< {value}"),
        Condition::GreaterThan(value) => format!("> {value}"),
        Condition::IsNull(wanted) => if wanted { "is null" } else { "is not null" }.to_owned(),
    }
}

impl Chart<'_> {
    fn id(&mut self, key: String) -> String {
        let next = self.ids.len();
        format!("n{}", self.ids.entry(key).or_insert(next))
    }

    fn step(&mut self, step: &Step, depth: usize) {
        let (id, indent) = (self.id(step.name.clone()), "  ".repeat(depth));
        let kind = match step.body() {
            _ if !step.is_enabled() => {
                return self.boxes +=
                    &format!("{indent}{id}[{}]\n", label(&format!("{} (disabled)", step.name)));
            }
            Body::Pipeline(_) => "",
            Body::Serial => " (serial)",
            Body::Parallel => " (parallel)",
            Body::Case(_) => " (case)",
        };
        self.boxes += &format!("{indent}subgraph {id}[{}]\n", label(&format!("{}{kind}", step.name)));
        if let Some(pipeline) = self.pipelines.get(&step.name) {
            self.pipeline(&step.name, pipeline, &indent);
        }
        let mut previous = None;
        if let Body::Case(variable) = step.body() {
            self.boxes += &format!("{indent}  {id}c{{{}}}\n", label(variable));
        }
        for child in step.children() {
            self.step(child, depth + 1);
            let child_id = self.id(child.name.clone());
            match (step.body(), previous.replace(child_id.clone())) {
                (Body::Serial, Some(previous)) => self.arrows += &format!("  {previous} ==> {child_id}\n"),
                (Body::Case(_), _) => {
                    let test = child.conditions().next().map_or_else(|| "else".to_owned(), test);
                    self.arrows += &format!("  {id}c ==>|{}| {child_id}\n", label(&test));
                }
                _ => {}
            }
        }
        self.boxes += &format!("{indent}end\n");
        if let Some((handler, on_error)) =
            step.on_error.as_ref().and_then(|on_error| Some((on_error.run.clone()?, on_error)))
        {
            let (handler, then) =
                (self.id(handler), if on_error.then == Then::Ignore { "ignore" } else { "raise" });
            self.arrows += &format!("  {id} -.->|\"on error, then {then}\"| {handler}\n");
        }
    }

    fn pipeline(&mut self, step: &str, pipeline: &Pipeline, indent: &str) {
        for name in pipeline.activities() {
            let id = self.id(format!("{step}/{name}"));
            self.boxes += &format!("{indent}  {id}([{}])\n", label(name));
        }
        for [writer, output, reader, _] in pipeline.pipes() {
            let (from, to) = (self.id(format!("{step}/{writer}")), self.id(format!("{step}/{reader}")));
            self.boxes += &format!("{indent}  {from} -->|{}| {to}\n", label(output));
        }
    }
}
