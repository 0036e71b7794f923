//! The HTTP API. Each module declares its routes in the [`Table`].

mod access;
mod agents;
mod ask;
mod call;
mod console;
mod deployments;
mod events;
mod monitor;
mod openapi;
mod problem;
mod reply;
mod runs;
mod storage;
mod table;
mod tenants;

use std::sync::{Arc, OnceLock};

use axum::Router;
use sluicegate_runtime::{Code, Failure};

use self::problem::Problem;
use self::table::Table;
use crate::host::Host;

pub(crate) fn router(host: &Arc<Host>) -> Router {
    let mut table = Table {
        host: host.clone(),
        router: Router::new(),
        document: openapi::Document::new(),
        traffic: Arc::default(),
    };
    let declarations = [
        deployments::routes,
        call::routes,
        runs::routes,
        events::routes,
        storage::routes,
        agents::routes,
        tenants::routes,
        monitor::routes,
    ];
    declarations.iter().for_each(|declare| declare(&mut table));

    let document = Arc::new(OnceLock::new());
    let served = document.clone();
    let serve = move |_| std::future::ready(reply::json(served.get()));
    table.open("GET /openapi.json", "This document", serve).gives_raw("application/json");
    document.get_or_init(|| table.document.finish());

    let refuse = |code: Code, message: &'static str| {
        let commons = host.commons.clone();
        async move || {
            Problem::from(
                Failure::of(code.clone(), message)
                    .hint("/openapi.json lists the routes, and none ends with a slash"),
            )
            .respond(&commons)
        }
    };
    console::add_to(table.router)
        .fallback(refuse(Code::NotFound, "there is no such route"))
        .method_not_allowed_fallback(refuse(Code::MethodNotAllowed, "this route has no such method"))
}
