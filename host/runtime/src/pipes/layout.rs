//! The fixed shape of a pipeline's pipes, which all of its runs share.

use crate::{Content, limits};

/// An activity, or an end that the host drives: the run's input, literals, or an output's reader.
pub(crate) type NodeId = usize;
pub(crate) type OutputId = usize;
pub(crate) type PipeId = usize;

pub(crate) struct Node {
    /// Its name in `caused_by`.
    pub(crate) name: String,
    pub(crate) inputs: Vec<PipeId>,
    pub(crate) outputs: Vec<OutputId>,
}

/// What one writer handle feeds.
pub(crate) struct Output {
    pub(crate) node: NodeId,
    pub(crate) port: String,
    pub(crate) content: Content,
    pub(crate) pipes: Vec<PipeId>,
}

pub(crate) struct Pipe {
    pub(crate) output: OutputId,
    pub(crate) reader: NodeId,
    pub(crate) port: String,
    pub(crate) content: Content,
    pub(crate) max_block: usize,
}

pub(crate) struct Layout {
    /// The activities come first, in the order of the file.
    pub(crate) nodes: Vec<Node>,
    pub(crate) activities: usize,
    pub(crate) outputs: Vec<Output>,
    pub(crate) pipes: Vec<Pipe>,
    pub(crate) stall_buffer: usize,
    /// Whether two nodes are joined by more than one route. If not, nothing can stall.
    pub(crate) can_stall: bool,
    /// For each node, a number that it shares with all that it is joined to.
    islands: Vec<usize>,
}

impl Layout {
    pub(crate) fn new<'a>(activities: impl IntoIterator<Item = &'a str>, stall_buffer: usize) -> Self {
        let (nodes, outputs, pipes, islands) = Default::default();
        let mut layout =
            Self { nodes, activities: 0, outputs, pipes, stall_buffer, can_stall: false, islands };
        layout.activities = activities.into_iter().map(|name| layout.add_node(name)).count();
        layout
    }

    pub(crate) fn add_node(&mut self, name: &str) -> NodeId {
        self.islands.push(self.nodes.len());
        self.nodes.push(Node { name: name.to_owned(), inputs: Vec::new(), outputs: Vec::new() });
        self.nodes.len() - 1
    }

    pub(crate) fn add_output(&mut self, node: NodeId, port: &str, content: Content) -> OutputId {
        self.nodes[node].outputs.push(self.outputs.len());
        self.outputs.push(Output { node, port: port.to_owned(), content, pipes: Vec::new() });
        self.outputs.len() - 1
    }

    pub(crate) fn add_pipe(
        &mut self,
        output: OutputId,
        reader: NodeId,
        port: &str,
        content: Content,
        max_block: usize,
    ) -> PipeId {
        let (from, to) = (self.islands[self.outputs[output].node], self.islands[reader]);
        self.can_stall |= from == to;
        self.islands.iter_mut().filter(|island| **island == to).for_each(|island| *island = from);
        self.outputs[output].pipes.push(self.pipes.len());
        self.nodes[reader].inputs.push(self.pipes.len());
        self.pipes.push(Pipe { output, reader, port: port.to_owned(), content, max_block });
        self.pipes.len() - 1
    }

    pub(crate) fn writer(&self, pipe: PipeId) -> NodeId {
        self.outputs[self.pipes[pipe].output].node
    }

    /// The largest batch that a guest may write: room for the largest block that any may read.
    pub(crate) fn max_batch(&self) -> usize {
        let blocks = self.pipes.iter().map(|pipe| pipe.max_block).filter(|limit| *limit != usize::MAX);
        blocks.fold(limits::BLOCK.bytes(), usize::max) + limits::BATCH_SLACK.bytes()
    }

    /// `NAME.PORT`, or the name alone for an end that the host drives.
    fn label(&self, node: NodeId, port: &str) -> String {
        let name = &self.nodes[node].name;
        if port.is_empty() { name.clone() } else { format!("{name}.{port}") }
    }

    /// The label of the output that feeds a pipe.
    pub(crate) fn output_name(&self, pipe: PipeId) -> String {
        let from = &self.outputs[self.pipes[pipe].output];
        self.label(from.node, &from.port)
    }

    pub(crate) fn pipe_name(&self, pipe: PipeId) -> String {
        format!(
            "{} → {}",
            self.output_name(pipe),
            self.label(self.pipes[pipe].reader, &self.pipes[pipe].port)
        )
    }
}
