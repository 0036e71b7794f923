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

/// The way from an output to one reader. Its port, content and limit are the reader's.
pub(crate) struct Pipe {
    pub(crate) output: OutputId,
    pub(crate) reader: NodeId,
    pub(crate) port: String,
    pub(crate) content: Content,
    pub(crate) max_block: usize,
}

#[derive(Default)]
pub(crate) struct Layout {
    /// The activities come first, in the order of the file.
    pub(crate) nodes: Vec<Node>,
    pub(crate) activity_count: usize,
    pub(crate) outputs: Vec<Output>,
    pub(crate) pipes: Vec<Pipe>,
    /// The most capacity that a run may add to its pipes in order to relieve stalls.
    pub(crate) stall_buffer: usize,
    /// Whether two nodes are joined by more than one route. If not, nothing can stall.
    pub(crate) can_stall: bool,
    /// For each node, a number that it shares with all that it is joined to.
    groups: Vec<usize>,
}

impl Layout {
    /// A node for each of the named activities, and no pipes yet.
    pub(crate) fn new<'a>(activities: impl IntoIterator<Item = &'a str>, stall_buffer: usize) -> Self {
        let mut layout = Self { stall_buffer, ..Self::default() };
        for name in activities {
            layout.add_node(name);
        }
        layout.activity_count = layout.nodes.len();
        layout
    }

    pub(crate) fn add_node(&mut self, name: &str) -> NodeId {
        let id = self.nodes.len();
        self.groups.push(id);
        self.nodes.push(Node { name: name.to_owned(), inputs: Vec::new(), outputs: Vec::new() });
        id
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
        self.join_groups(self.outputs[output].node, reader);
        let id = self.pipes.len();
        self.outputs[output].pipes.push(id);
        self.nodes[reader].inputs.push(id);
        self.pipes.push(Pipe { output, reader, port: port.to_owned(), content, max_block });
        id
    }

    /// Notes a pipe between two nodes. If they were joined already, it is a second route.
    fn join_groups(&mut self, writer: NodeId, reader: NodeId) {
        let kept = self.groups[writer];
        let merged = self.groups[reader];
        self.can_stall |= kept == merged;
        for group in &mut self.groups {
            if *group == merged {
                *group = kept;
            }
        }
    }

    /// Whether a node is an activity, and not an end that the host drives.
    pub(crate) fn is_activity(&self, node: NodeId) -> bool {
        node < self.activity_count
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
        let input_name = self.label(self.pipes[pipe].reader, &self.pipes[pipe].port);
        format!("{} → {input_name}", self.output_name(pipe))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn can_stall(pipes: &[(NodeId, NodeId)]) -> bool {
        let mut layout = Layout::new(["a", "b", "c", "d"], 0);
        for &(writer, reader) in pipes {
            let output = layout.add_output(writer, "out", Content::Text);
            layout.add_pipe(output, reader, "in", Content::Text, 1);
        }
        layout.can_stall
    }

    #[test]
    fn only_a_second_route_between_two_nodes_can_stall() {
        assert!(!can_stall(&[(0, 1), (1, 2), (2, 3)]));
        assert!(!can_stall(&[(0, 1), (0, 2), (3, 2)]));
        assert!(can_stall(&[(0, 1), (0, 2), (1, 3), (2, 3)]));
        assert!(can_stall(&[(0, 1), (0, 1)]));
    }
}
