//! Parsing only the keys of a record that a filter can see. Building values is most of jq's work.

use std::borrow::Cow;
use std::fmt;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;
use jaq_json::read::parse_single;
use jaq_json::{Map, Val};
use sluicegate_sdk::serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use sluicegate_sdk::serde_json::{self, value::RawValue};

/// The keys that a filter reads, as names and as values; `None` if it may read any.
pub(crate) struct Projection<'a>(Option<(Vec<&'a str>, Vec<Val>)>);

impl<'a> Projection<'a> {
    pub(crate) fn of(filter: &'a str) -> Self {
        let mut keys = Keys(Vec::new());
        let is_narrow = jaq_core::load::parse(filter, |parser| parser.term())
            .and_then(|term| keys.consumed(&term))
            .is_some();
        let values = keys.0.iter().map(|key| (*key).to_owned().into()).collect();
        Self(is_narrow.then_some((keys.0, values)))
    }

    pub(crate) fn parse(&self, record: &str) -> Result<Val, String> {
        let narrow = self.0.as_ref().and_then(|(names, keys)| {
            let (mut object, mut is_whole) =
                (Map::with_capacity_and_hasher(keys.len(), Default::default()), true);
            scan(record, names, |index, json| {
                is_whole &= parse_single(json.as_bytes())
                    .map(|value| object.insert(keys[index].clone(), value))
                    .is_ok()
            })?;
            is_whole.then(|| Val::obj(object))
        });
        narrow.map_or_else(|| parse_single(record.as_bytes()).map_err(|error| error.to_string()), Ok)
    }
}

/// Gives `found` the index and the JSON of each of `keys` that the record has, if it is an object.
pub(crate) fn scan<'r>(record: &'r str, keys: &[&str], found: impl FnMut(usize, &'r str)) -> Option<()> {
    serde_json::Deserializer::from_str(record).deserialize_map(Wanted(keys, found)).ok()
}

/// Whether what a term yields may be the record itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Yields {
    Other,
    Record,
}

struct Keys<'a>(Vec<&'a str>);

pub(crate) fn literal<'a>(term: &Term<&'a str>) -> Option<&'a str> {
    let Term::Str(None, parts) = term else { return None };
    if let [StrPart::Str(text)] = &parts[..] { Some(text) } else { None }
}

impl<'a> Keys<'a> {
    /// For a term whose results are used whole.
    fn consumed(&mut self, term: &Term<&'a str>) -> Option<()> {
        (self.visit(term)? == Yields::Other).then_some(())
    }

    fn all<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term<&'a str>>) -> Option<Yields>
    where
        'a: 't,
    {
        terms.into_iter().try_for_each(|term| self.consumed(term)).map(|()| Yields::Other)
    }

    /// Notes the keys that a term reads of the record. Any form that is not listed may read them all.
    fn visit(&mut self, term: &Term<&'a str>) -> Option<Yields> {
        match term {
            Term::Id => Some(Yields::Record),
            Term::Num(_) | Term::Var(_) | Term::Arr(None) => Some(Yields::Other),
            Term::Arr(Some(inner)) | Term::Neg(inner) => self.all([&**inner]),
            Term::Str(_, parts) => self.all(
                parts
                    .iter()
                    .filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None }),
            ),
            Term::Obj(entries) => entries.iter().try_fold(Yields::Other, |_, entry| match entry {
                (Term::Var(_), None) => Some(Yields::Other),
                (key, None) => literal(key).map(|key| self.0.push(key)).map(|()| Yields::Other),
                (key, Some(value)) => self.all([key, value]),
            }),
            Term::Path(base, path) => {
                if self.visit(base)? == Yields::Record {
                    let (Part::Index(key), _) = path.0.first()? else { return None };
                    self.0.push(literal(key)?);
                }
                self.all(
                    path.0
                        .iter()
                        .flat_map(|(part, _)| match part {
                            Part::Index(index) => [Some(index), None],
                            Part::Range(from, to) => [from.as_ref(), to.as_ref()],
                        })
                        .flatten(),
                )
            }
            Term::BinOp(left, BinaryOp::Pipe(None), right) => {
                if self.visit(left)? == Yields::Record {
                    self.visit(right)
                } else {
                    Some(Yields::Other)
                }
            }
            Term::BinOp(left, BinaryOp::Comma | BinaryOp::Alt, right) => {
                Some(self.visit(left)?.max(self.visit(right)?))
            }
            Term::BinOp(left, BinaryOp::And | BinaryOp::Or | BinaryOp::Math(_) | BinaryOp::Cmp(_), right) => {
                self.all([&**left, &**right])
            }
            Term::IfThenElse(branches, otherwise) => {
                let last =
                    otherwise.as_ref().map_or(Some(Yields::Record), |otherwise| self.visit(otherwise))?;
                branches.iter().try_fold(last, |yields, (test, branch)| {
                    self.consumed(test).and_then(|()| Some(yields.max(self.visit(branch)?)))
                })
            }
            Term::Call("select", test) if test.len() == 1 => self.all(test).map(|_| Yields::Record),
            Term::Call("empty" | "null" | "true" | "false", none) if none.is_empty() => Some(Yields::Other),
            _ => None,
        }
    }
}

struct Wanted<'a, F>(&'a [&'a str], F);

#[derive(sluicegate_sdk::serde::Deserialize)]
#[serde(crate = "sluicegate_sdk::serde")]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, F: FnMut(usize, &'de str)> Visitor<'de> for Wanted<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(Key(name)) = entries.next_key()? {
            match self.0.iter().position(|wanted| *wanted == name) {
                Some(index) => self.1(index, entries.next_value::<&RawValue>()?.get()),
                None => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

#[test]
fn only_a_filter_that_cannot_see_other_keys_is_narrowed() {
    let keys = |filter| Projection::of(filter).0.map(|(names, _)| names.join(" "));
    assert_eq!(
        keys(r#"select(.a > 1 and (.b | test("x"))) | {c, d: .e.f, "\(.g)": [.h[.i]]}"#).as_deref(),
        Some("a b c e g h i")
    );
    assert_eq!(keys("if .a then .b else .c // 1 end | keys").as_deref(), Some("c a b"));
    let whole = [
        ".",
        "select(.a)",
        "keys",
        "{a: .}",
        ".[]",
        ".[.a]",
        "..",
        ". as $r | $r.a",
        ".a = 1",
        "[.]",
        "if .a then 1 end",
        "(.a, .) | length",
        "def select(f): keys; select(.a) | .b",
        r#""\(.)""#,
        ". == {}",
        "del(.a)",
        r#"."a\nb""#,
    ];
    for filter in whole {
        assert_eq!(keys(filter), None, "{filter}");
    }
}
