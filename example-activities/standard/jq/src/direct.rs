//! The commonest filters, `select(…) | {…}` on top-level keys, run on the record's own text.
//!
//! jaq spends most of such a filter's time on building values and iterators. What is not plainly of
//! this form is left to it, and so is the meaning of each comparison.

use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::{Opt, Part};
use jaq_json::Val;
use jaq_json::read::parse_single;

use crate::projection::{literal, scan};
use crate::text;

pub(crate) struct Direct<'a> {
    keys: Vec<&'a str>,
    tests: Vec<Test>,
    /// For each entry of the result, `"name":` and the index of the key that it takes.
    entries: Vec<(String, usize)>,
}

enum Test {
    /// The index of a key, and what its value is compared with.
    Compare(usize, Cmp, Val),
    Both(Box<[Test; 2]>),
    Either(Box<[Test; 2]>),
}

impl<'a> Direct<'a> {
    /// `arg` gives the value of a `$name`.
    pub(crate) fn of(filter: &'a str, arg: &dyn Fn(&str) -> Option<Val>) -> Option<Self> {
        let mut direct = Self { keys: Vec::new(), tests: Vec::new(), entries: Vec::new() };
        let mut rest = &jaq_core::load::parse(filter, |parser| parser.term())?;
        while let Term::BinOp(first, BinaryOp::Pipe(None), next) = rest {
            let Term::Call("select", arguments) = &**first else { return None };
            let [test] = &arguments[..] else { return None };
            let test = direct.test(test, arg)?;
            direct.tests.push(test);
            rest = next;
        }
        let Term::Obj(entries) = rest else { return None };
        for (name, value) in entries {
            let name = literal(name)?;
            let key = direct.slot(value.as_ref().map_or(Some(name), key_of)?);
            let label = format!("{}:", sluicegate_sdk::serde_json::Value::from(name));
            if direct.entries.iter().any(|(other, _)| *other == label) {
                return None;
            }
            direct.entries.push((label, key));
        }
        Some(direct)
    }

    fn slot(&mut self, key: &'a str) -> usize {
        self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    fn test(&mut self, term: &Term<&'a str>, arg: &dyn Fn(&str) -> Option<Val>) -> Option<Test> {
        let Term::BinOp(left, operator, right) = term else { return None };
        Some(match operator {
            BinaryOp::And => Test::Both(Box::new([self.test(left, arg)?, self.test(right, arg)?])),
            BinaryOp::Or => Test::Either(Box::new([self.test(left, arg)?, self.test(right, arg)?])),
            BinaryOp::Cmp(how) => {
                let constant = match &**right {
                    Term::Var(name) => arg(name)?,
                    Term::Num(json) | Term::Call(json @ ("null" | "true" | "false"), _) => {
                        parse_single(json.as_bytes()).ok()?
                    }
                    other => literal(other)?.to_owned().into(),
                };
                Test::Compare(self.slot(key_of(left)?), *how, constant)
            }
            _ => return None,
        })
    }

    /// Appends the result and says whether there is one. `None` leaves the record to jaq, with some of a result appended.
    pub(crate) fn run(&self, record: &str, json: &mut Vec<u8>) -> Option<bool> {
        let mut values = vec!["null"; self.keys.len()];
        scan(record, &self.keys, |index, value| values[index] = value)?;
        for test in &self.tests {
            if !test.holds(&values)? {
                return Some(false);
            }
        }
        json.push(b'{');
        for (index, (label, key)) in self.entries.iter().enumerate() {
            json.extend((index > 0).then_some(b','));
            json.extend_from_slice(label.as_bytes());
            match values[*key] {
                plain if !plain.starts_with(['[', '{']) && !plain.contains('\\') => {
                    json.extend_from_slice(plain.as_bytes())
                }
                other => text::write(&parse_single(other.as_bytes()).ok()?, json).then_some(())?,
            }
        }
        json.push(b'}');
        Some(true)
    }
}

impl Test {
    fn holds(&self, values: &[&str]) -> Option<bool> {
        Some(match self {
            Self::Both(tests) => tests[0].holds(values)? && tests[1].holds(values)?,
            Self::Either(tests) => tests[0].holds(values)? || tests[1].holds(values)?,
            Self::Compare(key, how, constant) => match (values[*key].as_bytes(), constant) {
                ([b'"', text @ .., b'"'], Val::TStr(other)) if !text.contains(&b'\\') => {
                    how.run(&text, &&other[..])
                }
                (json, _) => how.run(&parse_single(json).ok()?, constant),
            },
        })
    }
}

/// The key, if the term is `.key`.
fn key_of<'a>(term: &Term<&'a str>) -> Option<&'a str> {
    let Term::Path(base, path) = term else { return None };
    if let (Term::Id, [(Part::Index(key), Opt::Essential)]) = (&**base, &path.0[..]) {
        literal(key)
    } else {
        None
    }
}
