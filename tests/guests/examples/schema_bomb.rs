//! Has a short schema that takes 2^40 steps to check.

use test_guests::*;

fn schema() -> String {
    let level = |n: u32| {
        format!(r##""{n}":{{"allOf":[{{"$ref":"#/$defs/{0}"}},{{"$ref":"#/$defs/{0}"}}]}},"##, n + 1)
    };
    format!(r##"{{"$ref":"#/$defs/0","$defs":{{{}"40":true}}}}"##, (0..40).map(level).collect::<String>())
}

raw_activity!(Description { config_schema: Some(schema()), ..description(&[], &[]) }, |_, _, _| Ok(()));
