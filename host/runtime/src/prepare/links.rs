//! What each input of a pipeline reads, and an order in which writers come before their readers.

use serde_json::Value;
use sluicegate_workflow::template::expand;
use sluicegate_workflow::{
    Activity, Code, Connections, Failure, Feed, Mistake, Pointer, RUN_INPUT, Step, did_you_mean,
};

use super::VariableLookup;
use crate::pipes::NodeId;
use crate::{Arity, Description, Port};

/// One activity, as the file and its component declare it.
pub(super) struct DeclaredActivity<'a> {
    pub(super) name: &'a str,
    pub(super) written: &'a Activity,
    pub(super) description: &'a Description,
    pub(super) at: Pointer,
}

/// An activity's output, by its index among that activity's outputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OutputPort {
    pub(super) node: NodeId,
    pub(super) index: usize,
}

pub(super) enum Source {
    Output(OutputPort),
    RunInput,
    Literal { values: Vec<Value>, has_unknown_variable: bool },
}

/// One pipe to be made: what it reads, and the index of the input that it goes to.
pub(super) struct Link {
    pub(super) input: usize,
    pub(super) source: Source,
}

pub(super) fn port_names(ports: &[Port]) -> impl Iterator<Item = &str> {
    ports.iter().map(|port| port.name.as_str())
}

/// What each input of an activity reads, in the order of its ports.
pub(super) fn links_of(
    step: &Step,
    activities: &[DeclaredActivity<'_>],
    node: NodeId,
    variables: &VariableLookup<'_>,
) -> Result<Vec<Link>, Failure> {
    let activity = &activities[node];
    let inputs = &activity.description.inputs;
    let mut links = Vec::new();
    if activity.written.from.is_none()
        && let Some(source) = default_source(step, activities, node)
    {
        links.push(Link { input: 0, source });
    }
    for (input, feeds) in feeds_by_input(activity)?.into_iter().enumerate() {
        for feed in feeds.unwrap_or_default() {
            links.push(Link { input, source: source_of(feed, activities, variables)? });
        }
        let port = &inputs[input];
        let pipe_count = links.iter().filter(|link| link.input == input).count();
        match (port.arity, pipe_count) {
            // An empty list says that none is wanted.
            (Arity::Many, 0) if feeds.is_some() => {}
            (Arity::One | Arity::Many, 0) => return Err(unconnected(&port.name)),
            (Arity::One | Arity::Optional, 2..) => {
                return Err(Failure::of(
                    Code::TooManyPipes,
                    format!("its input `{}` takes one pipe", port.name),
                ));
            }
            _ => {}
        }
    }
    Ok(links)
}

fn unconnected(port: &str) -> Failure {
    Failure::of(Code::UnconnectedInput, format!("its input `{port}` is required, and reads nothing"))
        .hint(format!("connect it with `from: {{ {port}: NAME }}`, or give it `{{ values: [] }}`"))
}

/// What the first input of an activity without `from` reads.
fn default_source(step: &Step, activities: &[DeclaredActivity<'_>], node: NodeId) -> Option<Source> {
    let first_input = activities[node].description.inputs.first()?;
    if let Some(previous) = node.checked_sub(1) {
        let has_output = !activities[previous].description.outputs.is_empty();
        return has_output.then_some(Source::Output(OutputPort { node: previous, index: 0 }));
    }
    let is_whole_file = step.at.as_str().is_empty();
    if first_input.arity == Arity::Optional {
        None
    } else if is_whole_file {
        Some(Source::RunInput)
    } else {
        // A step of a plan reads the run's input only if it says so.
        Some(Source::Literal { values: Vec::new(), has_unknown_variable: false })
    }
}

/// For each input, what `from` lists for it, if `from` mentions it.
fn feeds_by_input<'a>(activity: &DeclaredActivity<'a>) -> Result<Vec<Option<&'a [Feed]>>, Failure> {
    let inputs = &activity.description.inputs;
    let mut by_input: Vec<Option<&[Feed]>> = vec![None; inputs.len()];
    match &activity.written.from {
        Some(Connections::ByPort(ports)) => {
            for (name, feeds) in ports {
                let Some(index) = port_names(inputs).position(|known| known == name) else {
                    return Err(Failure::of(Code::UnknownPort, format!("it has no input `{name}`"))
                        .hint(did_you_mean(name, port_names(inputs))));
                };
                by_input[index] = Some(feeds);
            }
        }
        Some(Connections::First(feeds)) if !inputs.is_empty() => by_input[0] = Some(feeds),
        Some(Connections::First(feeds)) if !feeds.is_empty() => {
            return Err(Failure::of(Code::UnknownPort, "it has no inputs"));
        }
        Some(Connections::First(_)) | None => {}
    }
    Ok(by_input)
}

fn source_of(
    feed: &Feed,
    activities: &[DeclaredActivity<'_>],
    variables: &VariableLookup<'_>,
) -> Result<Source, Failure> {
    match feed {
        Feed::Output(name) if name == RUN_INPUT => Ok(Source::RunInput),
        Feed::Output(name) => Ok(Source::Output(find_output(activities, name)?)),
        Feed::Values(values) => {
            let expanded = expand(values.clone().into(), variables).map_err(|mistake| mistake.failure)?;
            let values = match expanded.value {
                Value::Array(values) => values,
                _ => Vec::new(),
            };
            Ok(Source::Literal { values, has_unknown_variable: !expanded.pending.is_empty() })
        }
    }
}

/// The output that `NAME.PORT` stands for. `NAME` alone stands for that activity's first.
pub(super) fn find_output(
    activities: &[DeclaredActivity<'_>],
    reference: &str,
) -> Result<OutputPort, Failure> {
    let (name, port) = match reference.split_once('.') {
        Some((name, port)) => (name, Some(port)),
        None => (reference, None),
    };
    let Some(node) = activities.iter().position(|activity| activity.name == name) else {
        return Err(Failure::of(
            Code::UnknownActivity,
            format!("this pipeline has no activity named `{name}`"),
        )
        .hint(did_you_mean(name, activities.iter().map(|activity| activity.name))));
    };
    let outputs = &activities[node].description.outputs;
    let index = match port {
        Some(port) => port_names(outputs).position(|known| known == port).ok_or_else(|| {
            Failure::of(Code::UnknownPort, format!("`{name}` has no output `{port}`"))
                .hint(did_you_mean(port, port_names(outputs)))
        })?,
        None if outputs.is_empty() => {
            return Err(Failure::of(Code::UnknownPort, format!("`{name}` has no outputs")));
        }
        None => 0,
    };
    Ok(OutputPort { node, index })
}

/// Puts each activity after those that it reads, or names a cycle. `links` has an entry for each.
pub(super) fn writers_first(
    activities: &[DeclaredActivity<'_>],
    links: &[Vec<Link>],
) -> Result<Vec<NodeId>, Mistake> {
    let mut order = Vec::new();
    let mut is_placed = vec![false; links.len()];
    for start in 0..links.len() {
        // Each node on the path reads the next one.
        let mut path = vec![start];
        while let Some(&node) = path.last() {
            let unplaced_writer = links[node].iter().find_map(|link| match link.source {
                Source::Output(port) if !is_placed[port.node] => Some(port.node),
                _ => None,
            });
            if let Some(writer) = unplaced_writer {
                if let Some(first) = path.iter().position(|visited| *visited == writer) {
                    return Err(cycle(activities, &path[first..]));
                }
                path.push(writer);
            } else {
                if !is_placed[node] {
                    is_placed[node] = true;
                    order.push(node);
                }
                path.pop();
            }
        }
    }
    Ok(order)
}

/// Each of `nodes` reads the next, and the last reads the first.
fn cycle(activities: &[DeclaredActivity<'_>], nodes: &[NodeId]) -> Mistake {
    let first = &activities[nodes[0]];
    let mut names = vec![first.name];
    names.extend(nodes.iter().rev().map(|node| activities[*node].name));
    let message = format!("the pipes form a cycle: {}", names.join(" → "));
    Mistake::new(first.at.child("from"), Failure::of(Code::Cycle, message))
}
