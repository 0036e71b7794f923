//! From each activity's `from` and ports to the layout of a pipeline's pipes.

use std::sync::Arc;

use serde_json::Value;
use sluicegate_workflow::template::{Misfit, as_text, expand};
use sluicegate_workflow::{
    Activity, Code, Connections, Failure, Feed, Pointer, RUN_INPUT, Step, did_you_mean,
};

use super::VariableLookup;
use crate::pipes::{Batch, Layout, NodeId, OutputId, Packer, PipeId};
use crate::{Arity, Content, Description, Port, limits};

/// A pipeline's pipes, and the ends of them that the host drives.
pub(crate) struct Wiring {
    pub(crate) layout: Arc<Layout>,
    pub(crate) max_batch: usize,
    /// The activities, each after those that it reads.
    pub(crate) order: Vec<NodeId>,
    pub(crate) input: Option<OutputId>,
    pub(crate) output: Option<PipeId>,
    pub(crate) literals: Vec<(OutputId, Vec<Arc<Batch>>)>,
    /// The required outputs that nothing reads, and those that `report` names.
    pub(crate) unread: Vec<PipeId>,
    /// Whether a literal holds a variable that is not known yet.
    pub(super) pending: bool,
}

/// One activity, as wiring sees it.
pub(super) struct DeclaredActivity<'a> {
    pub(super) name: &'a str,
    pub(super) activity: &'a Activity,
    pub(super) description: &'a Description,
    pub(super) at: Pointer,
}

enum Source {
    Port(NodeId, usize),
    RunInput,
    Values(Vec<Value>),
}

/// What one pipe reads, and the index of the input that it goes to.
type Link = (usize, Source);

fn wrong(code: Code, message: String) -> Failure {
    Failure::of(code, message)
}

fn names(ports: &[Port]) -> impl Iterator<Item = &str> {
    ports.iter().map(|port| port.name.as_str())
}

pub(super) fn wire(
    step: &Step,
    members: &[DeclaredActivity<'_>],
    variables: &VariableLookup<'_>,
) -> Result<Wiring, Misfit> {
    let mut pending = false;
    let mut links = Vec::new();
    for (node, member) in members.iter().enumerate() {
        let at = if member.activity.from.is_some() { member.at.child("from") } else { member.at.clone() };
        let found = links_of(step, members, node, variables, &mut pending);
        links.push(found.map_err(|failure| (at, failure.in_activity(member.name)))?);
    }
    let order = sort(members, &links)?;
    let last = members.len() - 1;
    let output = match &step.output {
        Some(name) => Some(find_output(members, name).map_err(|failure| (step.at.child("output"), failure))?),
        None => members[last]
            .description
            .outputs
            .first()
            .filter(|port| !members[last].activity.report.contains(&port.name))
            .map(|_| (last, 0)),
    };

    let stall_buffer = step.max_buffer.unwrap_or(limits::STALL_BUFFER).bytes();
    let mut builder = Builder {
        members,
        layout: Layout::new(members.iter().map(|member| member.name), stall_buffer),
        ports: members.iter().map(|member| vec![None; member.description.outputs.len()]).collect(),
        passed_on: vec![None; members.len()],
        input: None,
        literals: Vec::new(),
    };
    order.iter().for_each(|node| builder.connect(*node, &links[*node]));
    let (reported, output) = (output, output.map(|(node, port)| builder.collect(node, port)));
    let mut unread = Vec::new();
    for (node, member) in members.iter().enumerate() {
        for port in &member.activity.report {
            find_output(members, &format!("{}.{port}", member.name))
                .map_err(|failure| (member.at.child("report"), failure))?;
        }
        for (index, port) in member.description.outputs.iter().enumerate() {
            let is_unread = port.arity != Arity::Optional && builder.ports[node][index].is_none();
            if is_unread || (member.activity.report.contains(&port.name) && reported != Some((node, index))) {
                unread.push(builder.collect(node, index));
            }
        }
    }

    let Builder { mut layout, input, literals, .. } = builder;
    // A guest is handed its writers in the order of its ports, and of the file within a port.
    for (node, member) in members.iter().enumerate() {
        let (outputs, pipes) = (&layout.outputs, &layout.pipes);
        layout.nodes[node].outputs.sort_by_key(|output| {
            let output = &outputs[*output];
            (
                names(&member.description.outputs).position(|name| name == output.port),
                pipes[output.pipes[0]].reader,
            )
        });
    }
    Ok(Wiring {
        max_batch: layout.max_batch(),
        layout: Arc::new(layout),
        order,
        input,
        output,
        literals,
        unread,
        pending,
    })
}

/// What each input of an activity reads, in the order of its ports.
fn links_of(
    step: &Step,
    members: &[DeclaredActivity<'_>],
    node: NodeId,
    variables: &VariableLookup<'_>,
    pending: &mut bool,
) -> Result<Vec<Link>, Failure> {
    let inputs = &members[node].description.inputs;
    let mut written: Vec<Option<&[Feed]>> = vec![None; inputs.len()];
    let mut links = Vec::new();
    match (&members[node].activity.from, inputs.first()) {
        (Some(Connections::ByPort(ports)), _) => {
            for (name, feeds) in ports {
                let index = names(inputs).position(|known| known == name).ok_or_else(|| {
                    wrong(Code::UnknownPort, format!("it has no input `{name}`"))
                        .hint(did_you_mean(name, names(inputs)))
                })?;
                written[index] = Some(feeds);
            }
        }
        (Some(Connections::First(feeds)), Some(_)) => written[0] = Some(feeds),
        (Some(Connections::First(feeds)), None) if !feeds.is_empty() => {
            return Err(wrong(Code::UnknownPort, "it has no inputs".into()));
        }
        (None, Some(_)) if node > 0 => {
            links.extend(
                members[node - 1].description.outputs.first().map(|_| (0, Source::Port(node - 1, 0))),
            );
        }
        (None, Some(first)) if first.arity != Arity::Optional => {
            let is_whole_file = step.at.as_str().is_empty();
            links.push((0, if is_whole_file { Source::RunInput } else { Source::Values(Vec::new()) }));
        }
        (_, _) => {}
    }

    for (index, (port, feeds)) in inputs.iter().zip(written).enumerate() {
        for feed in feeds.unwrap_or_default() {
            let source = match feed {
                Feed::Output(name) if name == RUN_INPUT => Source::RunInput,
                Feed::Output(name) => {
                    find_output(members, name).map(|(node, port)| Source::Port(node, port))?
                }
                Feed::Values(values) => {
                    let mut values =
                        expand(values.clone().into(), variables).map_err(|(_, failure)| failure)?;
                    *pending |= !values.pending.is_empty();
                    Source::Values(values.value.as_array_mut().map(std::mem::take).unwrap_or_default())
                }
            };
            links.push((index, source));
        }
        match (port.arity, links.iter().filter(|(input, _)| *input == index).count()) {
            (Arity::Many, 0) if feeds.is_some() => {}
            (Arity::One | Arity::Many, 0) => {
                return Err(wrong(
                    Code::UnconnectedInput,
                    format!("its input `{}` is required, and reads nothing", port.name),
                )
                .hint(format!(
                    "connect it with `from: {{ {}: NAME }}`, or give it `{{ values: [] }}`",
                    port.name
                )));
            }
            (Arity::One | Arity::Optional, 2..) => {
                return Err(wrong(Code::TooManyPipes, format!("its input `{}` takes one pipe", port.name)));
            }
            _ => {}
        }
    }
    Ok(links)
}

/// The activity and the index of the output that `NAME` or `NAME.PORT` stands for.
fn find_output(members: &[DeclaredActivity<'_>], reference: &str) -> Result<(NodeId, usize), Failure> {
    let (name, port) = reference.split_once('.').map_or((reference, None), |(name, port)| (name, Some(port)));
    let node = members.iter().position(|member| member.name == name).ok_or_else(|| {
        wrong(Code::UnknownActivity, format!("this pipeline has no activity named `{name}`"))
            .hint(did_you_mean(name, members.iter().map(|member| member.name)))
    })?;
    let outputs = &members[node].description.outputs;
    let index =
        names(outputs).position(|known| port.is_none_or(|port| port == known)).ok_or_else(|| match port {
            Some(port) => wrong(Code::UnknownPort, format!("`{name}` has no output `{port}`"))
                .hint(did_you_mean(port, names(outputs))),
            None => wrong(Code::UnknownPort, format!("`{name}` has no outputs")),
        })?;
    Ok((node, index))
}

/// Puts each activity after those that it reads, or names a cycle.
fn sort(members: &[DeclaredActivity<'_>], links: &[Vec<Link>]) -> Result<Vec<NodeId>, Misfit> {
    let (mut order, mut placed) = (Vec::new(), vec![false; links.len()]);
    for start in 0..links.len() {
        let mut path = vec![start];
        while let Some(&node) = path.last() {
            let unplaced = links[node].iter().find_map(|(_, source)| match source {
                Source::Port(writer, _) if !placed[*writer] => Some(*writer),
                _ => None,
            });
            let Some(writer) = unplaced else {
                order.extend((!std::mem::replace(&mut placed[node], true)).then_some(node));
                path.pop();
                continue;
            };
            if let Some(first) = path.iter().position(|visited| *visited == writer) {
                let cycle: Vec<&str> = [&writer]
                    .into_iter()
                    .chain(path[first..].iter().rev())
                    .map(|n| members[*n].name)
                    .collect();
                let failure = wrong(Code::Cycle, format!("the pipes form a cycle: {}", cycle.join(" → ")));
                return Err((members[writer].at.child("from"), failure));
            }
            path.push(writer);
        }
    }
    Ok(order)
}

struct Builder<'a> {
    members: &'a [DeclaredActivity<'a>],
    layout: Layout,
    /// For each output port, the writer that it has been given last.
    ports: Vec<Vec<Option<OutputId>>>,
    /// For each activity, what its first `any` input receives.
    passed_on: Vec<Option<Content>>,
    input: Option<OutputId>,
    literals: Vec<(OutputId, Vec<Arc<Batch>>)>,
}

impl Builder<'_> {
    fn connect(&mut self, node: NodeId, links: &[Link]) {
        let DeclaredActivity { description, activity, .. } = self.members[node];
        let max_block = activity.max_block.unwrap_or(limits::BLOCK);
        let passes_on = description.outputs.iter().any(|port| port.content == Content::Any);
        let mut first_any: Option<(usize, Content)> = None;
        for (index, source) in links {
            let port = &description.inputs[*index];
            // All that may be passed on to one output has to be of one content.
            let wanted = first_any
                .filter(|(first, _)| passes_on && first == index)
                .map_or(port.content, |(_, content)| content);
            let output = match source {
                Source::Port(writer, port) => self.writer(*writer, *port),
                Source::RunInput => self.run_input(),
                Source::Values(values) => self.literal(values, wanted),
            };
            let content = if wanted == Content::Any { self.layout.outputs[output].content } else { wanted };
            if port.content == Content::Any {
                first_any.get_or_insert((*index, content));
            }
            self.layout.add_pipe(output, node, &port.name, content, max_block.bytes());
        }
        self.passed_on[node] = first_any.map(|(_, content)| content);
    }

    /// The writer for one more reader of a port: a new one for each, if the port takes many.
    fn writer(&mut self, node: NodeId, index: usize) -> OutputId {
        let port = &self.members[node].description.outputs[index];
        let content = if port.content == Content::Any {
            self.passed_on[node].unwrap_or(Content::Bytes)
        } else {
            port.content
        };
        let shared = self.ports[node][index].filter(|_| port.arity != Arity::Many);
        *self.ports[node][index]
            .insert(shared.unwrap_or_else(|| self.layout.add_output(node, &port.name, content)))
    }

    fn host_writer(layout: &mut Layout, name: &str, content: Content) -> OutputId {
        let node = layout.add_node(name);
        layout.add_output(node, "", content)
    }

    fn run_input(&mut self) -> OutputId {
        *self.input.get_or_insert_with(|| Self::host_writer(&mut self.layout, RUN_INPUT, Content::Bytes))
    }

    fn literal(&mut self, values: &[Value], wanted: Content) -> OutputId {
        let is_json =
            wanted == Content::Json || (wanted == Content::Any && !values.iter().all(Value::is_string));
        let mut packer = Packer::default();
        for value in values {
            packer.block(if is_json { value.to_string().into() } else { as_text(value) }.as_bytes());
        }
        let output = Self::host_writer(
            &mut self.layout,
            "values",
            if is_json { Content::Json } else { Content::Text },
        );
        self.literals.push((output, packer.into_batches()));
        output
    }

    /// A pipe from a port to the host.
    fn collect(&mut self, node: NodeId, port: usize) -> PipeId {
        let (output, reader) = (self.writer(node, port), self.layout.add_node("output"));
        self.layout.add_pipe(output, reader, "", self.layout.outputs[output].content, usize::MAX)
    }
}
