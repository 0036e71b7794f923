//! Load from wrk.

use crate::support::Project;

pub struct Load {
    pub per_second: f64,
    /// The share of answers that were not 2xx.
    pub refused: f64,
    pub p99_ms: f64,
}

/// Posts `body` to `url` for `seconds`, with each of the tokens in turn, and with a pause after each answer.
pub fn post(
    project: &Project,
    url: &str,
    body: &str,
    tokens: &[&str],
    (connections, pause_ms): (u32, u32),
    seconds: u32,
) -> Load {
    let script = format!(
        r#"local tokens, requests, at = {{ "{}" }}, {{}}, 0
        init = function()
          for i, token in ipairs(tokens) do requests[i] = wrk.format("POST", nil, {{ Authorization = "Bearer " .. token }}, {body:?}) end
        end
        if #tokens > 1 then
          request = function() at = at % #requests + 1; return requests[at] end
        else
          wrk.method, wrk.body, wrk.headers.Authorization = "POST", {body:?}, "Bearer " .. tokens[1]
        end
        if {pause_ms} > 0 then delay = function() return math.random(2 * {pause_ms}) end end
        done = function(all, latency)
          print(all.requests / all.duration * 1e6, all.errors.status / all.requests, latency:percentile(99) / 1e3)
        end"#,
        tokens.join(r#"", ""#)
    );
    let mut wrk = project.write("load.lua", script).program("wrk");
    wrk.args(format!("-t1 -c{connections} -d{seconds}s --timeout 30s -s load.lua {url}").split(' '));
    let printed = project.start(wrk).feed("").done().stdout;
    let figures: Vec<f64> =
        printed.lines().last().unwrap().split_whitespace().map(|figure| figure.parse().unwrap()).collect();
    Load { per_second: figures[0], refused: figures[1], p99_ms: figures[2] }
}
