//! The codes by which programs tell failures apart.
//!
//! Each code that the host gives is a variant of [`Code`], declared once in `list.rs` with its name,
//! its kind and its meaning. The table in `docs/errors.md` is generated from that list, and a test
//! fails when the two differ. Activities choose their own codes, which stay strings.
//!
//! A code is written and stored as its name alone. Reading a name gives the host's variant if there
//! is one, so a guest that says `timeout` is treated the same before and after a trip to the store.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ErrorKind;

/// Declares [`Code`] from a list of topics, each with lines like `Variant = "name", Kind;`.
macro_rules! define_codes {
    ($(
        $topic:literal {
            $($(#[doc = $meaning:literal])+ $variant:ident = $name:literal, $kind:ident;)+
        }
    )+) => {
        /// A stable name for a failure, for programs to match on.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            $($($(#[doc = $meaning])+ $variant,)+)+
            /// A code that an activity chose. Make one with `From`, which recognises the host's names.
            Custom(String),
        }

        impl Code {
            /// The host's codes, grouped as the manual lists them.
            pub const TOPICS: &[Topic] = &[$(Topic {
                title: $topic,
                codes: &[$(CodeInfo {
                    name: $name,
                    kind: ErrorKind::$kind,
                    meaning: concat!($($meaning),+).trim_ascii(),
                }),+],
            }),+];

            /// The name, as reports and problem documents show it.
            pub fn as_str(&self) -> &str {
                match self {
                    $($(Self::$variant => $name,)+)+
                    Self::Custom(name) => name,
                }
            }

            /// The kind that failures with this code usually have. An activity's own code has none.
            pub fn kind(&self) -> Option<ErrorKind> {
                match self {
                    $($(Self::$variant => Some(ErrorKind::$kind),)+)+
                    Self::Custom(_) => None,
                }
            }

            pub(super) fn of_host(name: &str) -> Option<Self> {
                match name {
                    $($($name => Some(Self::$variant),)+)+
                    _ => None,
                }
            }
        }
    };
}

mod list;

pub use list::Code;

/// A group of the host's codes.
#[derive(Debug)]
pub struct Topic {
    /// What its codes are about.
    pub title: &'static str,
    /// Its codes, in the order of the manual.
    pub codes: &'static [CodeInfo],
}

/// What the manual says of one of the host's codes.
#[derive(Debug)]
pub struct CodeInfo {
    /// The code as it is written.
    pub name: &'static str,
    /// The kind that it usually has. Its meaning names any exception.
    pub kind: ErrorKind,
    /// What happened, in Markdown.
    pub meaning: &'static str,
}

impl From<&str> for Code {
    fn from(name: &str) -> Self {
        Self::of_host(name).unwrap_or_else(|| Self::Custom(name.to_owned()))
    }
}

impl From<String> for Code {
    fn from(name: String) -> Self {
        Self::of_host(&name).unwrap_or(Self::Custom(name))
    }
}

/// Lets a program compare an activity's own code with its name.
impl PartialEq<&str> for Code {
    fn eq(&self, name: &&str) -> bool {
        self.as_str() == *name
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

impl JsonSchema for Code {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use heck::ToKebabCase;

    use super::*;

    fn all() -> impl Iterator<Item = &'static CodeInfo> {
        Code::TOPICS.iter().flat_map(|topic| topic.codes)
    }

    #[test]
    fn each_name_leads_to_the_variant_that_is_spelled_like_it() {
        for info in all() {
            let code = Code::from(info.name);
            assert_eq!(format!("{code:?}").to_kebab_case(), info.name);
            assert_eq!(code.as_str(), info.name);
            assert_eq!(code.kind(), Some(info.kind));
        }
    }

    #[test]
    fn an_activitys_own_code_stays_a_string() {
        let code = Code::from("bad-row");
        assert_eq!(code, Code::Custom("bad-row".to_owned()));
        assert_eq!(code, "bad-row");
        assert_eq!(code.kind(), None);
    }

    #[test]
    fn a_code_is_stored_as_its_name() {
        let codes = [Code::Timeout, Code::from("bad-row")];
        let json = serde_json::to_string(&codes).unwrap();
        assert_eq!(json, r#"["timeout","bad-row"]"#);
        assert_eq!(serde_json::from_str::<[Code; 2]>(&json).unwrap(), codes);
    }

    /// With `UPDATE_DOCS` set, this writes the tables.
    #[test]
    fn the_manual_lists_every_code() {
        let mut tables = String::new();
        for topic in Code::TOPICS {
            write!(tables, "\n### {}\n\n| Code | Kind | What happened |\n|---|---|---|\n", topic.title)
                .unwrap();
            for info in topic.codes {
                writeln!(tables, "| `{}` | {} | {} |", info.name, info.kind, info.meaning).unwrap();
            }
        }

        let begin = "<!-- codes: begin -->\n";
        let end = "\n<!-- codes: end -->";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/errors.md");
        let page = std::fs::read_to_string(path).unwrap();
        let (before, rest) = page.split_once(begin).unwrap();
        let (listed, after) = rest.split_once(end).unwrap();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, [before, begin, &tables, end, after].concat()).unwrap();
        } else {
            assert!(listed == tables, "run this test with UPDATE_DOCS=1");
        }
    }
}
