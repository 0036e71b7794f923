//! Reads an OGSA-DAI perform document as a step with one pipeline.
//!
//! Each element in `<perform>` is an activity, and each child of that element is one of three things.
//! With a `from` attribute it is an input, with a `name` attribute it is an output, and otherwise it
//! is a setting. Element names become the product's: `readFile` is the activity `read-file`, and
//! `dataInput` is the port `data_input`.
//!
//! A document connects ports by the names that it gives to outputs, and may use a name before it gives
//! it. So a first pass collects those names, and a second builds the activities. The step that comes out
//! goes through the same checks as one that was written in YAML.
//!
//! XML has only text, so each setting later takes the type that the activity's schema asks for. A
//! document has no variables, so `${` in it is escaped. It has no way to grant anything either.

use std::collections::{HashMap, HashSet};

use heck::{ToKebabCase, ToSnakeCase};
use indexmap::IndexMap;
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Map, Value};

use crate::mistake::invalid;
use crate::source::{XmlPart, on_large_stack};
use crate::template::{append, literal};
use crate::{Activity, Code, Connections, Failure, Feed, Pointer, RUN_INPUT, Source, Step, did_you_mean};

const MOST_NODES: u32 = 10_000;
const DEEPEST_SETTING: usize = 32;

/// YAML can begin with `<` too, but only as the merge key `<<`.
pub(crate) fn looks_like_xml(source: &Source) -> bool {
    let text = source.text.trim_start();
    text.starts_with('<') && !text.starts_with("<<")
}

/// The document's pipeline. `source` learns where each part of it is.
pub(crate) fn read(source: &mut Source) -> Result<Step, Failure> {
    let document = parse_xml(source)?;
    let mut reader =
        Reader { source, outputs: HashMap::new(), outputs_read: HashSet::new(), parts: Vec::new() };
    let pipeline = reader.read_pipeline(document.root_element())?;
    source.xml_parts = reader.parts.into();
    Ok(Step { pipeline: Some(pipeline), ..Step::default() })
}

fn parse_xml(source: &Source) -> Result<Document<'_>, Failure> {
    let parsed = on_large_stack(|| {
        let options = ParsingOptions { nodes_limit: MOST_NODES, ..ParsingOptions::default() };
        Document::parse_with_options(&source.text, options)
    });
    let parsed = parsed.map_err(|error| invalid(error.to_string()))?;
    parsed.map_err(|error| {
        let mut failure = invalid(format!("the XML cannot be read: {error}"));
        failure.location = source.location(error.pos().row as usize, error.pos().col as usize);
        failure
    })
}

type Element<'a> = Node<'a, 'a>;

/// What a child of an activity's element stands for.
enum Child<'a> {
    Input { from: &'a str },
    Output { name: &'a str },
    Setting,
}

impl<'a> Child<'a> {
    fn of(element: Element<'a>) -> Self {
        if let Some(from) = element.attribute("from") {
            Self::Input { from }
        } else if let Some(name) = element.attribute("name") {
            Self::Output { name }
        } else {
            Self::Setting
        }
    }
}

struct Reader<'a> {
    source: &'a Source,
    /// The `ACTIVITY.PORT` that each output's name stands for.
    outputs: HashMap<&'a str, String>,
    /// The names that some input reads. The other outputs go into the report.
    outputs_read: HashSet<&'a str>,
    parts: Vec<XmlPart>,
}

impl<'a> Reader<'a> {
    fn read_pipeline(&mut self, root: Element<'a>) -> Result<Vec<Activity>, Failure> {
        if !root.tag_name().name().to_lowercase().ends_with("perform") {
            return Err(self.locate(root, invalid("a perform document's root is `<perform>`")));
        }
        let elements: Vec<Element<'a>> =
            child_elements(root).filter(|element| element.tag_name().name() != "documentation").collect();
        for element in &elements {
            self.note_ports(*element)?;
        }

        let at = Pointer::default().child("pipeline");
        let mut activities = Vec::new();
        for (index, element) in elements.into_iter().enumerate() {
            activities.push(self.read_activity(element, &at.child(index))?);
        }
        Ok(activities)
    }

    fn note_ports(&mut self, activity: Element<'a>) -> Result<(), Failure> {
        for child in child_elements(activity) {
            match Child::of(child) {
                Child::Input { from } => {
                    self.outputs_read.insert(from);
                }
                Child::Output { name } => {
                    let port = format!("{}.{}", activity_name(activity), key_of(child));
                    if self.outputs.insert(name, port).is_some() {
                        return Err(self.locate(child, invalid(format!("two outputs are named `{name}`"))));
                    }
                }
                Child::Setting => {}
            }
        }
        Ok(())
    }

    fn read_activity(&mut self, element: Element<'a>, at: &Pointer) -> Result<Activity, Failure> {
        self.note_position(at.clone(), element);
        self.check_attributes(element)?;

        let mut with = Map::new();
        let mut inputs: IndexMap<String, Vec<Feed>> = IndexMap::new();
        let mut report = Vec::new();
        for child in child_elements(element) {
            let key = key_of(child);
            match Child::of(child) {
                Child::Input { from } => {
                    let feed = self.feed_named(from).map_err(|failure| self.locate(child, failure))?;
                    inputs.entry(key).or_default().push(feed);
                }
                Child::Output { name } => {
                    if !self.outputs_read.contains(name) {
                        report.push(key);
                    }
                }
                Child::Setting => {
                    self.note_position(at.child("with").child(&key), child);
                    append(&mut with, &key, self.read_setting(child, 0)?);
                }
            }
        }
        Ok(Activity {
            component: attribute_or_tag(element, "use"),
            name: Some(activity_name(element)),
            with: Some(with),
            from: Some(Connections::ByPort(inputs)),
            report,
            is_untyped: true,
            ..Activity::default()
        })
    }

    /// Attributes in a namespace, such as `xsi:schemaLocation`, are meant for other tools.
    fn check_attributes(&self, activity: Element<'a>) -> Result<(), Failure> {
        for attribute in activity.attributes() {
            if attribute.namespace().is_none() && !matches!(attribute.name(), "name" | "use") {
                let failure = invalid(format!("an activity has no attribute `{}`", attribute.name()))
                    .hint("its configuration goes in child elements");
                return Err(self.locate(activity, failure));
            }
        }
        Ok(())
    }

    fn feed_named(&self, name: &str) -> Result<Feed, Failure> {
        match self.outputs.get(name) {
            Some(port) => Ok(Feed::Output(port.clone())),
            None if name == RUN_INPUT => Ok(Feed::Output(RUN_INPUT.to_owned())),
            None => Err(Failure::of(Code::UnknownPort, format!("no output is named `{name}`"))
                .hint(did_you_mean(name, self.outputs.keys().copied()))),
        }
    }

    /// An element's text, or its one attribute's value, or a map of its children.
    fn read_setting(&self, element: Element<'a>, depth: usize) -> Result<Value, Failure> {
        let text: String = element.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
        let has_text = !text.trim().is_empty();
        let has_children = child_elements(element).next().is_some();
        let attributes: Vec<_> = element.attributes().collect();

        match &attributes[..] {
            [] if !has_children => {
                // One space or tab is meant as it is, such as a delimiter.
                let is_one_blank = text == " " || text == "\t";
                Ok(literal(if is_one_blank { &text } else { text.trim() }))
            }
            [only] if !has_text && !has_children => Ok(literal(only.value())),
            [] if !has_text && depth < DEEPEST_SETTING => {
                let mut map = Map::new();
                for child in child_elements(element) {
                    append(&mut map, child.tag_name().name(), self.read_setting(child, depth + 1)?);
                }
                Ok(map.into())
            }
            _ => {
                let message =
                    format!("a setting is text, or one attribute, or elements up to {DEEPEST_SETTING} deep");
                Err(self.locate(element, invalid(message)))
            }
        }
    }

    fn note_position(&mut self, at: Pointer, element: Element<'a>) {
        self.parts.push(XmlPart { at, offset: element.range().start });
    }

    fn locate(&self, element: Element<'a>, mut failure: Failure) -> Failure {
        failure.location = self.source.location_of_offset(element.range().start);
        failure
    }
}

fn child_elements(element: Element<'_>) -> impl Iterator<Item = Element<'_>> {
    element.children().filter(Node::is_element)
}

/// The name of the port or the setting that a child of an activity stands for.
fn key_of(child: Element<'_>) -> String {
    child.tag_name().name().to_snake_case()
}

fn activity_name(activity: Element<'_>) -> String {
    attribute_or_tag(activity, "name")
}

fn attribute_or_tag(activity: Element<'_>, attribute: &str) -> String {
    match activity.attribute(attribute) {
        Some(value) => value.to_owned(),
        None => activity.tag_name().name().to_kebab_case(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Workflow;

    fn activities(xml: &str) -> Vec<Activity> {
        Workflow::parse(&format!("<perform>{xml}</perform>")).unwrap().root().activities().to_vec()
    }

    #[test]
    fn ports_are_joined_by_name_and_an_output_that_nothing_reads_is_reported() {
        let pipeline = activities(
            r#"<tell use="./a.wasm"><dataInput from="rows"/><dataOutput name="copy"/></tell>
               <readFile><output name="rows"/></readFile>"#,
        );
        let reads = Connections::try_from(json!({ "data_input": "read-file.output" })).unwrap();
        assert_eq!(pipeline[0].component, "./a.wasm");
        assert_eq!(pipeline[0].from, Some(reads));
        assert_eq!(pipeline[0].report, ["data_output"]);
        assert_eq!(pipeline[1].component, "read-file");
        assert!(pipeline[1].report.is_empty());
    }

    #[test]
    fn a_setting_is_text_or_an_attribute_or_a_map_and_repeats_into_a_list() {
        let pipeline = activities(
            r#"<a><maxRows> 5 </maxRows><gap> </gap><mode type="x"/><to>${a}</to><to>b</to>
                  <types><unitPrice>number</unitPrice></types></a>"#,
        );
        assert_eq!(
            Value::from(pipeline[0].with.clone()),
            json!({ "max_rows": "5", "gap": " ", "mode": "x", "to": ["$${a}", "b"], "types": { "unitPrice": "number" } })
        );
    }

    #[test]
    fn mistakes_point_at_their_element_whoever_finds_them() {
        let line_of = |xml| Workflow::parse(xml).unwrap_err().location.as_ref().unwrap().line;
        assert_eq!(line_of("<perform>\n<a>\n<input from='nowhere'/></a></perform>"), 3);
        assert_eq!(line_of("<perform>\n<a>\n\n<key><secret>S</secret></key></a></perform>"), 4);
    }
}
