//! OGSA-DAI perform documents, as one pipeline.

use std::collections::{HashMap, HashSet};

use heck::{ToKebabCase, ToSnakeCase};
use indexmap::IndexMap;
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Map, Value};

use crate::source::{invalid, on_large_stack};
use crate::template::{append, literal};
use crate::{Activity, Code, Connections, Failure, Feed, Pointer, RUN_INPUT, Source, Step, did_you_mean};

const MOST_NODES: u32 = 10_000;
const DEEPEST_SETTING: usize = 32;

pub(crate) fn is_meant(source: &Source) -> bool {
    source.text.trim_start().strip_prefix('<').is_some_and(|rest| !rest.starts_with('<'))
}

/// The document's pipeline. `source` learns where each part of it is.
pub(crate) fn read(source: &mut Source) -> Result<Step, Failure> {
    let options = || ParsingOptions { nodes_limit: MOST_NODES, ..ParsingOptions::default() };
    let parsed = on_large_stack(|| Document::parse_with_options(&source.text, options()))
        .map_err(|error| invalid(error.to_string()))?;
    let document = parsed.map_err(|error| {
        let mut failure = invalid(format!("the XML cannot be read: {error}"));
        failure.location = source.location(error.pos().row as usize, error.pos().col as usize);
        failure
    })?;
    let mut reader = Reader { source, outputs: HashMap::new(), places: Vec::new() };
    let pipeline = Some(reader.pipeline(document.root_element())?);
    source.offsets = reader.places.into();
    Ok(Step { pipeline, ..Step::default() })
}

struct Reader<'a> {
    source: &'a Source,
    /// The `ACTIVITY.PORT` that each output's name stands for.
    outputs: HashMap<&'a str, String>,
    places: Vec<(Pointer, usize)>,
}

fn elements<'a>(node: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(Node::is_element)
}

fn key_of(node: Node<'_, '_>) -> String {
    node.tag_name().name().to_snake_case()
}

fn name_of(activity: Node<'_, '_>) -> String {
    activity.attribute("name").map_or_else(|| activity.tag_name().name().to_kebab_case(), str::to_owned)
}

/// The name that an element gives to an output, if it stands for one.
fn output_name<'a>(node: Node<'a, 'a>) -> Option<&'a str> {
    node.attribute("name").filter(|_| !node.has_attribute("from"))
}

impl<'a> Reader<'a> {
    fn refuse(&self, node: Node<'_, '_>, mut failure: Failure) -> Failure {
        failure.location = self.source.location_of(node.range().start);
        failure
    }

    fn pipeline(&mut self, root: Node<'a, 'a>) -> Result<Vec<Activity>, Failure> {
        if !root.tag_name().name().to_lowercase().ends_with("perform") {
            return Err(self.refuse(root, invalid("a perform document's root is `<perform>`")));
        }
        let activities = || elements(root).filter(|node| node.tag_name().name() != "documentation");
        for activity in activities() {
            for (port, name) in elements(activity).filter_map(|port| Some((port, output_name(port)?))) {
                if self.outputs.insert(name, format!("{}.{}", name_of(activity), key_of(port))).is_some() {
                    return Err(self.refuse(port, invalid(format!("two outputs are named `{name}`"))));
                }
            }
        }
        let read = activities().flat_map(elements).filter_map(|port| port.attribute("from")).collect();
        let at = Pointer::default().child("pipeline");
        activities().enumerate().map(|(index, node)| self.activity(node, &at.child(index), &read)).collect()
    }

    fn activity(
        &mut self,
        node: Node<'a, 'a>,
        at: &Pointer,
        read: &HashSet<&str>,
    ) -> Result<Activity, Failure> {
        self.places.push((at.clone(), node.range().start));
        if let Some(unknown) = node
            .attributes()
            .find(|attribute| attribute.namespace().is_none() && !["name", "use"].contains(&attribute.name()))
        {
            let failure = invalid(format!("an activity has no attribute `{}`", unknown.name()))
                .hint("its configuration goes in child elements");
            return Err(self.refuse(node, failure));
        }
        let (mut with, mut from, mut report) = (Map::new(), IndexMap::<_, Vec<_>>::new(), Vec::new());
        for child in elements(node) {
            if let Some(name) = child.attribute("from") {
                let unknown = || {
                    Failure::of(Code::UnknownPort, format!("no output is named `{name}`"))
                        .hint(did_you_mean(name, self.outputs.keys().copied()))
                };
                let output =
                    self.outputs.get(name).map(String::as_str).or((name == RUN_INPUT).then_some(RUN_INPUT));
                from.entry(key_of(child))
                    .or_default()
                    .push(Feed::Output(output.ok_or_else(|| self.refuse(child, unknown()))?.to_owned()));
            } else if let Some(name) = output_name(child) {
                report.extend((!read.contains(name)).then(|| key_of(child)));
            } else {
                self.places.push((at.child("with").child(key_of(child)), child.range().start));
                append(&mut with, &key_of(child), self.setting(child, 0)?);
            }
        }
        Ok(Activity {
            component: node
                .attribute("use")
                .map_or_else(|| node.tag_name().name().to_kebab_case(), str::to_owned),
            name: Some(name_of(node)),
            with: Some(with),
            from: Some(Connections::ByPort(from)),
            report,
            is_untyped: true,
            ..Activity::default()
        })
    }

    /// An element's text, or its one attribute's value, or a map of its children.
    fn setting(&self, node: Node<'a, 'a>, depth: usize) -> Result<Value, Failure> {
        let text: String = node.children().filter(Node::is_text).filter_map(|text| text.text()).collect();
        let attributes: Vec<_> = node.attributes().collect();
        match (text.trim(), &attributes[..], elements(node).next()) {
            // One space or tab is meant as it is, such as a delimiter.
            ("", [], None) if matches!(&*text, " " | "\t") => Ok(literal(&text)),
            (text, [], None) => Ok(literal(text)),
            ("", [only], None) => Ok(literal(only.value())),
            ("", [], Some(_)) if depth < DEEPEST_SETTING => elements(node)
                .try_fold(Map::new(), |mut map, child| {
                    append(&mut map, child.tag_name().name(), self.setting(child, depth + 1)?);
                    Ok(map)
                })
                .map(Value::from),
            _ => Err(self.refuse(
                node,
                invalid(format!(
                    "a setting is text, or one attribute, or elements up to {DEEPEST_SETTING} deep"
                )),
            )),
        }
    }
}
