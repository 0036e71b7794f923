//! The web console: static files that hold no data, and call the API with the token that they are given.

use axum::Router;
use axum::http::header;
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// No inline script or style, no markup from strings, and nothing from another origin.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        (concat!("/console/", $name), $kind, include_str!(concat!("../../console/", $name)))
    };
}

const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("../../console/index.html")),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("api.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("lists.js", SCRIPT),
    asset!("agent.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("picture.js", SCRIPT),
    asset!("run.js", SCRIPT),
];

pub(super) fn add_to(router: Router) -> Router {
    FILES.into_iter().fold(router, |router, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}
