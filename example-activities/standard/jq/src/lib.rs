//! The standard activity `jq`.

mod direct;
mod projection;
mod text;

use indexmap::IndexMap;
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::Val;
use jaq_json::read::parse_single;
use sluicegate_sdk::serde_json::{Value, value::RawValue};
use sluicegate_sdk::{Blame, Description, Error, Input, Json, Output, Rejects, Result, activity, config};

use crate::direct::Direct;
use crate::projection::Projection;

/// A record's results are held up to this size, so that a bad record leaves none of them behind.
const HELD_BYTES: usize = 1 << 20;

#[config]
struct Config {
    /// A jq filter, which is run on each record.
    #[schemars(extend("x-variables-go-in" = "args"))]
    filter: String,
    /// Values that the filter reads as `$name`. From `--with`, they are strings.
    #[serde(default)]
    args: IndexMap<String, Value>,
    /// Output text: a string without its quotes, and anything else as JSON.
    #[serde(default)]
    raw: bool,
    /// How many bad records `rejects` takes before the activity fails.
    #[serde(default = "Rejects::usual_limit")]
    max_rejects: u64,
}

impl Config {
    fn compile(&self) -> Result<Filter<JustLut<Val>>> {
        let invalid = |why: Option<String>| {
            Error::user(
                "invalid-filter",
                format_args!("the filter is not valid: {}", why.unwrap_or_default()),
            )
        };
        let expected = |what: &str, rest: &str| match rest {
            "" => format!("expected {what} at its end"),
            _ => format!("expected {what} at `{rest:.30}`"),
        };
        let arena = Arena::default();
        let like_jq = load::parse(include_str!("like_jq.jq"), |parser| parser.defs()).into_iter().flatten();
        let loader =
            Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(like_jq));
        let modules = loader.load(&arena, File { code: &*self.filter, path: () }).map_err(|errors| {
            invalid(errors.first().and_then(|(_, error)| match error {
                load::Error::Io(_) => Some("it cannot import modules".to_owned()),
                load::Error::Lex(errors) => errors.first().map(|(what, rest)| expected(what.as_str(), rest)),
                load::Error::Parse(errors) => {
                    errors.first().map(|(what, rest)| expected(what.as_str(), rest))
                }
            }))
        })?;
        let names: Vec<String> = self.args.keys().map(|name| format!("${name}")).collect();
        let compiler =
            Compiler::default().with_funs(jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()));
        compiler.with_global_vars(names.iter().map(String::as_str)).compile(modules).map_err(|errors| {
            let first = errors.iter().flat_map(|(_, errors)| errors).next();
            invalid(first.map(|(name, kind)| format!("there is no {} `{name}`", kind.as_str())))
        })
    }
}

fn fit(config: &Config, description: &mut Description) -> Result {
    if config.raw {
        description.make_text("output");
    }
    config.compile().map(drop)
}

/// Runs a jq filter on each record.
#[activity(describe = fit)]
fn jq(
    config: Config,
    /// The records.
    mut input: Input<Json>,
    /// What the filter yields.
    mut output: Output<Json>,
    /// Records on which the filter fails.
    mut rejects: Rejects,
) -> Result {
    rejects.limit = config.max_rejects;
    let (filter, projection) = (config.compile()?, Projection::of(&config.filter));
    let args = config
        .args
        .values()
        .map(|value| parse_single(value.to_string().as_bytes()).or_user("invalid-config"));
    let args = args.collect::<Result<Vec<_>>>()?;
    let direct =
        Direct::of(&config.filter, &|name| Some(args[config.args.get_index_of(&name[1..])?].clone()));
    let context = Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new(args));
    let write = if config.raw { text::write_raw } else { text::write };
    let mut held = Held::default();
    while let Some(record) = input.read()? {
        if let Some(has_result) =
            direct.as_ref().and_then(|direct| direct.run(record.as_str(), &mut held.bytes))
        {
            held.ends.extend(has_result.then_some(held.bytes.len()));
            held.release(&mut output)?;
            continue;
        }
        held.bytes.clear();
        let mut failure = None;
        let value =
            projection.parse(record.as_str()).map_err(|why| record.place().error("bad-record", why))?;
        for result in filter.id.run((context.clone(), value)) {
            match result {
                Ok(value) if write(&value, &mut held.bytes) => {}
                Ok(_) => {
                    failure = Some("a result is not a finite number, as after a division by zero".to_owned());
                    break;
                }
                Err(exception) => {
                    let halted = |_| record.place().error("halted", "the filter halted");
                    failure = Some(text::message(&exception.get_err().map_err(halted)?.into_val()));
                    break;
                }
            }
            held.ends.push(held.bytes.len());
            if held.bytes.len() + held.ends.len() > HELD_BYTES {
                held.release(&mut output)?;
            }
        }
        if let Some(why) = failure {
            held = Held::default();
            rejects.add(record.parse::<&RawValue>()?, why, record.place())?;
        }
        held.release(&mut output)?;
    }
    Ok(())
}

/// Results, end to end.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Held {
    fn release(&mut self, output: &mut Output<Json>) -> Result {
        let (text, mut start) = (str::from_utf8(&self.bytes)?, 0);
        self.ends
            .drain(..)
            .try_for_each(|end| output.write_raw(&text[std::mem::replace(&mut start, end)..end]))?;
        self.bytes.clear();
        Ok(())
    }
}
