//! The web console: static files that hold no data, and call the API with the token that they are given.

use axum::Router;
use axum::http::header;
use axum::routing::{MethodRouter, get};

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// No inline script or style, no markup from strings, and nothing from another origin.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(super) fn routes() -> Router {
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("../../console/index.html")))
        .route("/console/style.css", file("text/css; charset=utf-8", include_str!("../../console/style.css")))
        .route("/console/agent.js", file(SCRIPT, include_str!("../../console/agent.js")))
        .route("/console/api.js", file(SCRIPT, include_str!("../../console/api.js")))
        .route("/console/dom.js", file(SCRIPT, include_str!("../../console/dom.js")))
        .route("/console/lists.js", file(SCRIPT, include_str!("../../console/lists.js")))
        .route("/console/main.js", file(SCRIPT, include_str!("../../console/main.js")))
        .route("/console/picture.js", file(SCRIPT, include_str!("../../console/picture.js")))
        .route("/console/run.js", file(SCRIPT, include_str!("../../console/run.js")))
}

fn file(media_type: &'static str, text: &'static str) -> MethodRouter {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get((headers, text))
}
