//! Declaring a route once, for the router, for the check of its token and for the OpenAPI document.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use bytes::Bytes;
use sluicegate_runtime::Failure;

use super::access::{Needs, authenticate, forbidden};
use super::ask::{Ask, ForTenant, bad_request};
use super::monitor::Traffic;
use super::openapi::{Document, Operation};
use super::reply::Reply;
use crate::host::{Bearer, Host};
use crate::tenant::{Limits, Tenant};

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
        handler: impl Handler<Arc<Tenant>>,
    ) -> Operation<'_> {
        let admit = |bearer: Option<&Bearer>| {
            let tenant = bearer
                .and_then(|bearer| bearer.tenant.clone())
                .ok_or_else(|| forbidden("this needs a tenant's token"))?;
            tenant.limits().request().map(|()| tenant)
        };
        let is_stream = route.ends_with("/events") || route.ends_with("path}");
        let is_read = route.starts_with("GET") && !is_stream;
        if route.ends_with("/call") {
            // Calls have a quota of their own.
            self.add(route, Some(needs), admit, handler);
        } else {
            self.add(route, Some(needs), admit, move |ask: ForTenant| {
                counted(ask.who.limits(), is_read, handler(ask))
            });
        }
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

/// Counts a request as under way. A read waits its turn, which lasts until its answer has been sent.
async fn counted(limits: Arc<Limits>, is_read: bool, answer: impl Future<Output = Reply>) -> Reply {
    struct Held<T>(Bytes, T);
    impl<T> AsRef<[u8]> for Held<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let _place = limits.open()?;
    if !is_read {
        return answer.await;
    }
    let turn = limits.busy().await;
    let (head, body) = answer.await?.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(crate::roster::disk_failure)?;
    Ok(Response::from_parts(head, Bytes::from_owner(Held(bytes, turn)).into()))
}
