//! A workflow as a Mermaid flowchart.
//!
//! Each step is a subgraph, which holds its children or the activities of its pipeline. A thin arrow is
//! a pipe, a thick one is the order of steps or a branch of a `case`, and a dotted one leads to an
//! exception step.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexMap;
use sluicegate_runtime::{Pipeline, Workflow};
use sluicegate_workflow::{Body, Condition, Step, Then};

/// `pipelines` holds the checked pipeline of each step, by the step's name.
pub fn mermaid(workflow: &Workflow, pipelines: &IndexMap<String, Pipeline>) -> String {
    let mut chart = Chart { pipelines, ids: HashMap::new(), boxes: String::new(), arrows: String::new() };
    chart.add_step(workflow.root(), 1);
    for exception in workflow.root().exceptions.values() {
        chart.add_step(exception, 1);
    }
    format!("flowchart TD\n{}{}", chart.boxes, chart.arrows)
}

/// Nodes are numbered, because a step's name may be one of Mermaid's own words, such as `end`.
#[derive(Clone, Copy)]
struct NodeId(usize);

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}

struct Chart<'a> {
    pipelines: &'a IndexMap<String, Pipeline>,
    /// The keys are `STEP` and `STEP/ACTIVITY`.
    ids: HashMap<String, NodeId>,
    /// The subgraphs, with the activities and pipes in them.
    boxes: String,
    /// The arrows between steps, which are written after all the boxes.
    arrows: String,
}

impl Chart<'_> {
    fn id(&mut self, key: &str) -> NodeId {
        let next = NodeId(self.ids.len());
        *self.ids.entry(key.to_owned()).or_insert(next)
    }

    fn add_step(&mut self, step: &Step, depth: usize) {
        let id = self.id(&step.name);
        let indent = "  ".repeat(depth);
        if !step.is_enabled() {
            self.boxes += &format!("{indent}{id}[{}]\n", label(&format!("{} (disabled)", step.name)));
            return;
        }

        let kind = match step.body() {
            Body::Pipeline(_) => "",
            Body::Serial => " (serial)",
            Body::Parallel => " (parallel)",
            Body::Case(_) => " (case)",
        };
        self.boxes += &format!("{indent}subgraph {id}[{}]\n", label(&format!("{}{kind}", step.name)));
        if let Some(pipeline) = self.pipelines.get(&step.name) {
            self.add_pipeline(&step.name, pipeline, &indent);
        }
        if let Body::Case(variable) = step.body() {
            // The diamond that the branches start from has the step's id, with a `c` after it.
            self.boxes += &format!("{indent}  {id}c{{{}}}\n", label(variable));
        }
        self.add_children(step, depth + 1);
        self.boxes += &format!("{indent}end\n");
        self.add_error_arrow(step);
    }

    fn add_children(&mut self, parent: &Step, depth: usize) {
        let parent_id = self.id(&parent.name);
        let mut previous = None;
        for child in parent.children() {
            self.add_step(child, depth);
            let id = self.id(&child.name);
            match parent.body() {
                Body::Serial => {
                    if let Some(previous) = previous {
                        self.arrows += &format!("  {previous} ==> {id}\n");
                    }
                }
                Body::Case(_) => {
                    self.arrows += &format!("  {parent_id}c ==>|{}| {id}\n", label(&branch_condition(child)));
                }
                Body::Pipeline(_) | Body::Parallel => {}
            }
            previous = Some(id);
        }
    }

    fn add_error_arrow(&mut self, step: &Step) {
        let Some(on_error) = &step.on_error else { return };
        let Some(exception) = &on_error.run else { return };
        let from = self.id(&step.name);
        let to = self.id(exception);
        let then = match on_error.then {
            Then::Ignore => "ignore",
            Then::Raise => "raise",
        };
        self.arrows += &format!("  {from} -.->|\"on error, then {then}\"| {to}\n");
    }

    fn add_pipeline(&mut self, step: &str, pipeline: &Pipeline, indent: &str) {
        for activity in pipeline.activities() {
            let id = self.id(&format!("{step}/{activity}"));
            self.boxes += &format!("{indent}  {id}([{}])\n", label(activity));
        }
        for [writer, output_port, reader, _input_port] in pipeline.pipes() {
            let from = self.id(&format!("{step}/{writer}"));
            let to = self.id(&format!("{step}/{reader}"));
            self.boxes += &format!("{indent}  {from} -->|{}| {to}\n", label(output_port));
        }
    }
}

fn branch_condition(branch: &Step) -> String {
    match branch.conditions().next() {
        Some(Condition::Equals(value)) => format!("= {value}"),
        Some(Condition::NotEquals(value)) => format!("≠ {value}"),
        Some(Condition::LessThan(value)) => format!("< {value}"),
        Some(Condition::GreaterThan(value)) => format!("> {value}"),
        Some(Condition::IsNull(true)) => "is null".to_owned(),
        Some(Condition::IsNull(false)) => "is not null".to_owned(),
        None => "else".to_owned(),
    }
}

/// Puts text in quotes. A character that Mermaid or HTML could act on is written as its number.
fn label(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_alphanumeric() || " -_.,:()=".contains(c) {
            escaped.push(c);
        } else {
            escaped += &format!("#{};", u32::from(c));
        }
    }
    format!("\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrows_show_order_branches_and_exception_steps() {
        let workflow = Workflow::parse(
            "
name: top
variables: { count: 0 }
serial:
  - { name: end, pipeline: [{ use: echo }], on_error: { run: alert, then: ignore } }
  - name: choose
    case: count
    when: [{ name: few, less_than: 3, pipeline: [{ use: echo }] }]
    else: { name: many, pipeline: [{ use: echo }] }
exceptions:
  alert: { pipeline: [{ use: echo }] }
",
        );
        let expected = r##"flowchart TD
  subgraph n0["top (serial)"]
    subgraph n1["end"]
    end
    subgraph n3["choose (case)"]
      n3c{"count"}
      subgraph n4["few"]
      end
      subgraph n5["many"]
      end
    end
  end
  subgraph n2["alert"]
  end
  n1 -.->|"on error, then ignore"| n2
  n3c ==>|"#60; 3"| n4
  n3c ==>|"else"| n5
  n1 ==> n3
"##;
        assert_eq!(mermaid(&workflow.unwrap(), &IndexMap::new()), expected);
    }

    #[test]
    fn a_label_cannot_close_its_quotes_or_hold_html() {
        assert_eq!(label("é\"]<b>\n"), "\"é#34;#93;#60;b#62;#10;\"");
    }
}
