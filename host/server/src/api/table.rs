//! Declaring a route once, for the router, for the check of its token and for the OpenAPI document.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{Method, StatusCode};
use axum::routing::{MethodFilter, on};
use sluicegate_runtime::Failure;

use super::access::{Needs, authenticate, forbidden};
use super::ask::{Ask, ForTenant, bad_request};
use super::monitor::Traffic;
use super::openapi::{Document, Operation};
use super::reply::Reply;
use crate::host::{Bearer, Host};

pub(super) struct Table {
    pub(super) host: Arc<Host>,
    pub(super) router: Router,
    pub(super) document: Document,
    pub(super) traffic: Arc<Traffic>,
}

pub(super) trait Handler<W>: Fn(Ask<W>) -> Self::Answer + Clone + Send + Sync + 'static {
    type Answer: Future<Output = Reply> + Send;
}

impl<W, F: Fn(Ask<W>) -> A + Clone + Send + Sync + 'static, A: Future<Output = Reply> + Send> Handler<W>
    for F
{
    type Answer = A;
}

impl Table {
    /// A route for anyone. It is written like `GET /healthz`.
    pub(super) fn open(
        &mut self,
        route: &'static str,
        summary: &str,
        handler: impl Handler<()>,
    ) -> Operation<'_> {
        self.add(route, None, |_| Ok(()), handler);
        self.document.operation(route, summary, None)
    }

    pub(super) fn operator(
        &mut self,
        route: &'static str,
        needs: Needs,
        summary: &str,
        handler: impl Handler<()>,
    ) -> Operation<'_> {
        let admit = |bearer: Option<&Bearer>| match bearer {
            Some(Bearer { tenant: None, .. }) => Ok(()),
            _ => Err(forbidden("this needs an operator's token")),
        };
        self.add(route, Some(needs), admit, handler);
        self.document.operation(route, summary, Some(("operator", needs)))
    }

    pub(super) fn tenant(
        &mut self,
        route: &'static str,
        needs: Needs,
        summary: &str,
        handler: impl Handler<Arc<crate::tenant::Tenant>>,
    ) -> Operation<'_> {
        let admit = |bearer: Option<&Bearer>| {
            let tenant = bearer
                .and_then(|bearer| bearer.tenant.clone())
                .ok_or_else(|| forbidden("this needs a tenant's token"))?;
            tenant.limits().request().map(|()| tenant)
        };
        // Calls have a quota of their own.
        let is_call = route.ends_with("/call");
        let counted = move |ask: ForTenant| {
            let (place, answer) = ((!is_call).then(|| ask.who.limits().open()).transpose(), handler(ask));
            async move {
                let _place = place?;
                answer.await
            }
        };
        self.add(route, Some(needs), admit, counted);
        self.document.operation(route, summary, Some(("tenant", needs)))
    }

    fn add<W: Send + 'static>(
        &mut self,
        route: &'static str,
        needs: Option<Needs>,
        admit: fn(Option<&Bearer>) -> Result<W, Failure>,
        handler: impl Handler<W>,
    ) {
        let (method, path) = route.split_once(' ').expect("a route has a method");
        let method =
            Method::from_bytes(method.as_bytes()).ok().and_then(|method| MethodFilter::try_from(method).ok());
        let shared = Arc::new((self.host.clone(), self.traffic.of(route), handler));
        let serve = async move |request: Request| {
            let ((host, traffic, handler), began, (mut head, body)) =
                (&*shared, Instant::now(), request.into_parts());
            let bearer = needs.map(|_| authenticate(host, &head.headers)).transpose();
            let tenant = bearer.iter().flatten().find_map(|bearer| bearer.tenant.clone());
            let answer = async {
                let bearer = bearer?;
                let who = admit(bearer.as_deref())?;
                let path = RawPathParams::from_request_parts(&mut head, &())
                    .await
                    .map_err(|error| bad_request(error.body_text()))?;
                let ask = Ask { host: host.clone(), who, bearer, head, path, body };
                needs
                    .zip(ask.bearer.as_deref())
                    .map_or(Ok(()), |(needs, bearer)| needs.check(bearer, ask.name()))?;
                handler(ask).await
            };
            let response = answer.await.unwrap_or_else(|problem| problem.respond(&host.commons));
            let refused = tenant.filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
            if let Some(delay) = refused.and_then(|tenant| tenant.limits().refusal_delay()) {
                tokio::time::sleep(delay).await;
            }
            traffic.count(response.status(), began.elapsed());
            response
        };
        self.router =
            std::mem::take(&mut self.router).route(path, on(method.expect("a usual method"), serve));
    }
}
