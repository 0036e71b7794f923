//! jaq's values as valid JSON. Its own writer also spells NaN, bytes and keys that are not strings.

use std::io::Write;

use jaq_json::{Num, Val};
use sluicegate_sdk::serde_json;

pub(crate) fn write(value: &Val, json: &mut Vec<u8>) {
    // Nothing fails in writing to memory.
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => {
            drop(serde_json::to_writer(json, &String::from_utf8_lossy(bytes)))
        }
        Val::Num(Num::Int(number)) => drop(serde_json::to_writer(json, number)),
        Val::Num(Num::Dec(digits)) if serde_json::from_str::<serde_json::Number>(digits).is_ok() => {
            json.extend_from_slice(digits.as_bytes())
        }
        Val::Num(Num::Dec(digits)) => write(&Val::Num(Num::from_dec_str(digits)), json),
        // As in jq, a whole number has no fraction, and infinity is the largest number.
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < 1e17 => {
            drop(write!(json, "{number}"))
        }
        Val::Num(Num::Float(number)) => drop(serde_json::to_writer(json, &number.clamp(f64::MIN, f64::MAX))),
        Val::Arr(items) => sequence(*b"[]", items.iter(), json, write),
        Val::Obj(entries) => sequence(*b"{}", entries.iter(), json, |(key, value), json| {
            if let Val::TStr(_) = key {
                write(key, json)
            } else {
                write(&message(key).into(), json)
            }
            json.push(b':');
            write(value, json);
        }),
        Val::Null | Val::Bool(_) | Val::Num(Num::BigInt(_)) => drop(write!(json, "{value}")),
    }
}

fn sequence<T>(
    brackets: [u8; 2],
    items: impl Iterator<Item = T>,
    json: &mut Vec<u8>,
    each: impl Fn(T, &mut Vec<u8>),
) {
    json.push(brackets[0]);
    for (index, item) in items.enumerate() {
        json.extend((index > 0).then_some(b','));
        each(item, json);
    }
    json.push(brackets[1]);
}

/// A string as it is, and anything else as JSON.
pub(crate) fn write_raw(value: &Val, text: &mut Vec<u8>) {
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => {
            text.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes())
        }
        other => write(other, text),
    }
}

pub(crate) fn message(value: &Val) -> String {
    let mut text = Vec::new();
    write_raw(value, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
