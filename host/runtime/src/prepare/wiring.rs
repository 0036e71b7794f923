//! From each activity's `from` and ports to the layout of a pipeline's pipes.
//!
//! First each `from` is resolved into [`Link`]s. An activity without one reads the activity before it.
//! The activities are then connected with writers before readers, because a port whose content is
//! `any` passes on whatever reaches it, and that has to be known by then.
//!
//! Every pipe has a node at each end. Where that is not an activity, a node is added that the host
//! drives: one writes the run's input, one writes each literal, and one reads the run's output or an
//! output that goes into the report. So no required output is ever thrown away unseen.

use std::sync::Arc;

use serde_json::Value;
use sluicegate_workflow::template::as_text;
use sluicegate_workflow::{Mistake, RUN_INPUT, Step};

use super::VariableLookup;
use super::links::{
    DeclaredActivity, Link, OutputPort, Source, find_output, links_of, port_names, writers_first,
};
use crate::pipes::{Batch, Layout, NodeId, OutputId, Packer, PipeId};
use crate::{Arity, Content, limits};

/// A pipeline's pipes, and the ends of them that the host drives.
pub(crate) struct Wiring {
    pub(crate) layout: Arc<Layout>,
    pub(crate) max_batch: usize,
    /// The activities, each after those that it reads.
    pub(crate) order: Vec<NodeId>,
    /// Where the host writes the run's input, if anything reads that.
    pub(crate) input: Option<OutputId>,
    /// Where the host reads the run's output, if there is one.
    pub(crate) output: Option<PipeId>,
    pub(crate) literals: Vec<Literal>,
    /// The required outputs that nothing reads, and those that `report` names.
    pub(crate) unread: Vec<PipeId>,
    /// Whether a literal holds a variable that is not known yet.
    pub(super) has_unknown_variable: bool,
}

/// The `values` of a `from`, packed once for all runs.
pub(crate) struct Literal {
    pub(crate) output: OutputId,
    pub(crate) batches: Vec<Arc<Batch>>,
}

impl Wiring {
    pub(super) fn new(
        step: &Step,
        activities: &[DeclaredActivity<'_>],
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Mistake> {
        let mut links = Vec::new();
        for (node, activity) in activities.iter().enumerate() {
            links.push(links_of(step, activities, node, variables).map_err(|failure| {
                let at = if activity.written.from.is_some() {
                    activity.at.child("from")
                } else {
                    activity.at.clone()
                };
                Mistake::new(at, failure.in_activity(activity.name))
            })?);
        }
        let order = writers_first(activities, &links)?;
        let output_port = run_output(step, activities)?;

        let mut builder = Builder::new(step, activities);
        for &node in &order {
            builder.connect_inputs(node, &links[node]);
        }
        let output = output_port.map(|port| builder.pipe_to_host(port));
        let unread = builder.connect_unread(output_port)?;
        builder.sort_writers();

        Ok(Self {
            max_batch: builder.layout.max_batch(),
            layout: Arc::new(builder.layout),
            order,
            input: builder.input,
            output,
            literals: builder.literals,
            unread,
            has_unknown_variable: builder.has_unknown_variable,
        })
    }
}

/// The port that `output` names, or else the last activity's first, unless that is to be reported.
fn run_output(step: &Step, activities: &[DeclaredActivity<'_>]) -> Result<Option<OutputPort>, Mistake> {
    if let Some(reference) = &step.output {
        let port = find_output(activities, reference)
            .map_err(|failure| Mistake::new(step.at.child("output"), failure))?;
        return Ok(Some(port));
    }
    let node = activities.len() - 1;
    let last = &activities[node];
    match last.description.outputs.first() {
        Some(port) if !last.written.report.contains(&port.name) => Ok(Some(OutputPort { node, index: 0 })),
        _ => Ok(None),
    }
}

struct Builder<'a> {
    activities: &'a [DeclaredActivity<'a>],
    layout: Layout,
    /// For each output port of each activity, the writer that it has been given last.
    writers: Vec<Vec<Option<OutputId>>>,
    /// For each activity, what its first `any` input receives.
    passed_on: Vec<Option<Content>>,
    input: Option<OutputId>,
    literals: Vec<Literal>,
    has_unknown_variable: bool,
}

impl<'a> Builder<'a> {
    fn new(step: &Step, activities: &'a [DeclaredActivity<'a>]) -> Self {
        let stall_buffer = step.max_buffer.unwrap_or(limits::STALL_BUFFER).bytes();
        Self {
            activities,
            layout: Layout::new(activities.iter().map(|activity| activity.name), stall_buffer),
            writers: activities
                .iter()
                .map(|activity| vec![None; activity.description.outputs.len()])
                .collect(),
            passed_on: vec![None; activities.len()],
            input: None,
            literals: Vec::new(),
            has_unknown_variable: false,
        }
    }

    fn connect_inputs(&mut self, node: NodeId, links: &[Link]) {
        let DeclaredActivity { description, written, .. } = self.activities[node];
        let max_block = written.max_block.unwrap_or(limits::BLOCK).bytes();
        let has_any_output = description.outputs.iter().any(|port| port.content == Content::Any);
        let mut first_any_input = None;
        for link in links {
            let port = &description.inputs[link.input];
            let wanted = match self.passed_on[node] {
                // All that may be passed on to one output has to be of one content.
                Some(content) if has_any_output && first_any_input == Some(link.input) => content,
                _ => port.content,
            };
            let output = match &link.source {
                Source::Output(port) => self.writer_for(*port),
                Source::RunInput => self.run_input(),
                Source::Literal { values, has_unknown_variable } => {
                    self.has_unknown_variable |= has_unknown_variable;
                    self.add_literal(values, wanted)
                }
            };
            let content = if wanted == Content::Any { self.layout.outputs[output].content } else { wanted };
            if port.content == Content::Any && first_any_input.is_none() {
                first_any_input = Some(link.input);
                self.passed_on[node] = Some(content);
            }
            self.layout.add_pipe(output, node, &port.name, content, max_block);
        }
    }

    /// Has the host read each required output that nothing else does, and each that `report` names.
    fn connect_unread(&mut self, run_output: Option<OutputPort>) -> Result<Vec<PipeId>, Mistake> {
        let mut pipes = Vec::new();
        for (node, activity) in self.activities.iter().enumerate() {
            for name in &activity.written.report {
                find_output(self.activities, &format!("{}.{name}", activity.name))
                    .map_err(|failure| Mistake::new(activity.at.child("report"), failure))?;
            }
            for (index, declared) in activity.description.outputs.iter().enumerate() {
                let port = OutputPort { node, index };
                let is_unread = declared.arity != Arity::Optional && self.writers[node][index].is_none();
                let is_reported =
                    activity.written.report.contains(&declared.name) && run_output != Some(port);
                if is_unread || is_reported {
                    pipes.push(self.pipe_to_host(port));
                }
            }
        }
        Ok(pipes)
    }

    /// A guest is handed its writers in the order of its ports, and of the file within a port.
    fn sort_writers(&mut self) {
        let Layout { nodes, outputs, pipes, .. } = &mut self.layout;
        for (node, activity) in nodes.iter_mut().zip(self.activities) {
            node.outputs.sort_by_key(|id| {
                let output = &outputs[*id];
                let port = port_names(&activity.description.outputs).position(|name| name == output.port);
                (port, pipes[output.pipes[0]].reader)
            });
        }
    }

    /// The writer for one more reader of a port. Readers share one, unless the port takes many.
    fn writer_for(&mut self, OutputPort { node, index }: OutputPort) -> OutputId {
        let port = &self.activities[node].description.outputs[index];
        if let Some(shared) = self.writers[node][index]
            && port.arity != Arity::Many
        {
            return shared;
        }
        let content = match port.content {
            Content::Any => self.passed_on[node].unwrap_or(Content::Bytes),
            content => content,
        };
        let writer = self.layout.add_output(node, &port.name, content);
        self.writers[node][index] = Some(writer);
        writer
    }

    fn run_input(&mut self) -> OutputId {
        if let Some(input) = self.input {
            return input;
        }
        let input = self.add_host_writer(RUN_INPUT, Content::Bytes);
        self.input = Some(input);
        input
    }

    fn add_literal(&mut self, values: &[Value], wanted: Content) -> OutputId {
        let content = match wanted {
            Content::Json => Content::Json,
            Content::Any if !values.iter().all(Value::is_string) => Content::Json,
            _ => Content::Text,
        };
        let mut packer = Packer::default();
        for value in values {
            match content {
                Content::Json => packer.block(value.to_string().as_bytes()),
                _ => packer.block(as_text(value).as_bytes()),
            }
        }
        let output = self.add_host_writer("values", content);
        self.literals.push(Literal { output, batches: packer.into_batches() });
        output
    }

    fn add_host_writer(&mut self, name: &str, content: Content) -> OutputId {
        let node = self.layout.add_node(name);
        self.layout.add_output(node, "", content)
    }

    fn pipe_to_host(&mut self, port: OutputPort) -> PipeId {
        let output = self.writer_for(port);
        let reader = self.layout.add_node("output");
        self.layout.add_pipe(output, reader, "", self.layout.outputs[output].content, usize::MAX)
    }
}
