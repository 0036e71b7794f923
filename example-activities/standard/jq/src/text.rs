//! jaq's values as valid JSON. Its own writer also spells NaN, bytes and keys that are not strings.

use std::io::Write;

use jaq_json::{Num, Val};
use sluicegate_sdk::serde_json;

/// False if it holds a number that JSON cannot spell. Nothing else fails in writing to memory.
pub(crate) fn write(value: &Val, json: &mut Vec<u8>) -> bool {
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => {
            serde_json::to_writer(json, &String::from_utf8_lossy(bytes)).is_ok()
        }
        Val::Num(Num::Int(number)) => serde_json::to_writer(json, number).is_ok(),
        Val::Num(Num::Dec(digits)) if serde_json::from_str::<serde_json::Number>(digits).is_ok() => {
            json.write_all(digits.as_bytes()).is_ok()
        }
        Val::Num(Num::Dec(digits)) => write(&Val::Num(Num::from_dec_str(digits)), json),
        // As in jq, a whole number has no fraction.
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() < 1e17 => {
            write!(json, "{number}").is_ok()
        }
        Val::Num(Num::Float(number)) => serde_json::to_writer(json, number).is_ok() && number.is_finite(),
        Val::Arr(items) => sequence(*b"[]", items.iter(), json, write),
        Val::Obj(entries) => sequence(*b"{}", entries.iter(), json, |(key, value), json| {
            let named =
                if let Val::TStr(_) = key { write(key, json) } else { write(&message(key).into(), json) };
            json.push(b':');
            named && write(value, json)
        }),
        Val::Null | Val::Bool(_) | Val::Num(Num::BigInt(_)) => write!(json, "{value}").is_ok(),
    }
}

fn sequence<T>(
    brackets: [u8; 2],
    items: impl Iterator<Item = T>,
    json: &mut Vec<u8>,
    each: impl Fn(T, &mut Vec<u8>) -> bool,
) -> bool {
    json.push(brackets[0]);
    let mut is_whole = true;
    for (index, item) in items.enumerate() {
        json.extend((index > 0).then_some(b','));
        is_whole &= each(item, json);
    }
    json.push(brackets[1]);
    is_whole
}

/// A string as it is, and anything else as JSON.
pub(crate) fn write_raw(value: &Val, text: &mut Vec<u8>) -> bool {
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => {
            text.write_all(String::from_utf8_lossy(bytes).as_bytes()).is_ok()
        }
        other => write(other, text),
    }
}

pub(crate) fn message(value: &Val) -> String {
    let mut text = Vec::new();
    write_raw(value, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
