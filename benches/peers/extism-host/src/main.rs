//! Times Extism for the benchmarks. It prints the seconds of each round, then a count of bytes.
//!
//! `extism-host PLUGIN FUNCTION FILE ROUNDS [FRESH]` sends the file through one plugin in batches
//! or, with `FRESH`, through that many fresh plugins.

use std::time::Instant;

use extism::{Error, Manifest, Plugin, PluginBuilder, Wasm};

fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [plugin, function, file, rounds, fresh @ ..] = arguments.as_slice() else {
        return Err(Error::msg("usage: extism-host PLUGIN FUNCTION FILE ROUNDS [FRESH]"));
    };
    let compiled = PluginBuilder::new(Manifest::new([Wasm::data(std::fs::read(plugin)?)]))
        .with_cache_disabled()
        .compile()?;
    let (input, plugins) = (std::fs::read(file)?, fresh.first().map_or(Ok(1), |count| count.parse())?);
    let mut bytes = 0;
    for _ in 0..rounds.parse()? {
        let began = Instant::now();
        for _ in 0..plugins {
            let mut plugin = Plugin::new_from_compiled(&compiled)?;
            bytes = 0;
            for batch in bench_work::batches(&input) {
                bytes += plugin.call::<&[u8], &[u8]>(function, batch)?.len();
            }
        }
        println!("{}", began.elapsed().as_secs_f64());
    }
    println!("{bytes}");
    Ok(())
}
