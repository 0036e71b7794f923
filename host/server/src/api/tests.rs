//! Whole requests through the router, with no socket.

use aide::axum::ApiRouter;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;

use super::*;
use crate::Scope;
use crate::testing::TestServer;

struct Client {
    server: TestServer,
    router: TowerToHyperService<Router>,
}

impl Client {
    async fn new() -> Self {
        let server = TestServer::new().await;
        let router = TowerToHyperService::new(router(server.shared().clone(), server.tenants().clone()));
        Self { server, router }
    }

    async fn token(&self, tenant: Option<&str>, scope: &str) -> String {
        self.server.shared().directory.add_token(tenant, scope.parse::<Scope>().unwrap()).await.unwrap().token
    }

    /// `route` is written like `GET /healthz`.
    async fn send_as(&self, token: Option<&str>, route: &str, body: &str) -> Response {
        let (method, uri) = route.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(uri);
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        self.router.call(request.body(Body::from(body.to_owned())).unwrap()).await.unwrap()
    }

    async fn send(&self, route: &str, body: &str) -> Response {
        self.send_as(Some(&self.server.token), route, body).await
    }
}

async fn text(response: Response) -> String {
    String::from_utf8(axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

async fn json(response: Response) -> Value {
    serde_json::from_str(&text(response).await).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_route_but_the_open_ones_asks_for_a_token_before_anything_else() {
    let client = Client::new().await;
    let document = json(client.send_as(None, "GET /openapi.json", "").await).await;
    let mut open = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            // The path, the query and the body are all invalid, and none of that may be noticed first.
            let route = format!("{} {}", method.to_uppercase(), path.replace('{', "%FF").replace('}', ""));
            if client.send_as(None, &format!("{route}?limit=x"), "{").await.status() != 401 {
                open.push(route);
            }
        }
    }
    assert_eq!(open, ["GET /healthz", "GET /openapi.json"]);
}

#[test]
#[should_panic(expected = "the handler of get /new must take")]
fn a_route_must_say_who_may_use_it() {
    let _ = docs::describe(|| {
        ApiRouter::<()>::new().api_route("/new", aide::axum::routing::get(async || "text"))
    });
}

#[test]
fn every_parameter_in_a_path_is_documented() {
    let (_, openapi) = docs::describe(routes::all);
    for (path, method, operation) in openapi.operations() {
        let in_path: Vec<&str> = path
            .split('/')
            .filter(|part| part.starts_with('{'))
            .map(|part| part.trim_matches(['{', '*', '}']))
            .collect();
        let parameters = serde_json::to_value(&operation.parameters).unwrap();
        let documented = parameters.as_array().unwrap().iter().filter(|parameter| parameter["in"] == "path");
        assert_eq!(
            documented.map(|parameter| &parameter["name"]).collect::<Vec<_>>(),
            in_path,
            "{method} {path}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_for_one_workflow_reaches_only_that_workflow_and_its_runs() {
    let client = Client::new().await;
    let token = client.token(Some("acme"), "run:mine").await;
    for (workflow, status) in [("mine", 200), ("other", 403)] {
        client.server.store_workflow(workflow).await;
        let run = json(client.send(&format!("POST /v1/workflows/{workflow}/runs"), "").await).await;
        let call = format!("POST /v1/workflows/{workflow}/call");
        for route in [call, format!("GET /v1/runs/{}", run["id"].as_str().unwrap())] {
            assert_eq!(client.send_as(Some(&token), &route, "").await.status(), status, "{route}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_is_refused_for_its_scope_its_quota_its_workflow_and_its_query_in_that_order() {
    let client = Client::new().await;
    client.server.set_quotas(|quotas| quotas.concurrent_runs = std::num::NonZeroU32::MIN).await;
    let reader = client.token(Some("acme"), "read").await;
    let route = "POST /v1/workflows/w/call?unknown=1";

    let slot = client.server.tenant().limits().take_call_slot().unwrap();
    assert_eq!(client.send_as(Some(&reader), route, "").await.status(), 403);
    assert_eq!(client.send(route, "").await.status(), 429);
    drop(slot);
    assert_eq!(client.send(route, "").await.status(), 404);
    client.server.store_workflow("w").await;
    assert_eq!(client.send(route, "").await.status(), 400);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_do_not_count_among_the_requests_under_way() {
    let client = Client::new().await;
    client.server.store_workflow("w").await;
    let limits = client.server.tenant().limits();
    let slots: Vec<_> = std::iter::from_fn(|| limits.take_request_slot().ok()).collect();
    assert_eq!(slots.len(), 512);
    assert_eq!(client.send("GET /v1/usage", "").await.status(), 429);
    assert_eq!(client.send("POST /v1/workflows/w/call", "").await.status(), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fifth_read_waits_until_an_answer_has_been_sent_but_a_download_does_not() {
    let client = Client::new().await;
    assert_eq!(client.send("PUT /v1/files/a", "text").await.status(), 201);
    let mut unsent = Vec::new();
    for _ in 0..4 {
        unsent.push(client.send("GET /v1/usage", "").await);
    }
    assert!(client.send("GET /v1/usage", "").now_or_never().is_none());
    assert_eq!(text(client.send("GET /v1/files/a", "").await).await, "text");
    unsent.pop();
    assert_eq!(client.send("GET /v1/usage", "").await.status(), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_are_counted_by_the_pattern_of_their_route() {
    let client = Client::new().await;
    for route in ["GET /v1/files/a/b", "HEAD /v1/files/c", "PATCH /v1/files/c", "GET /nowhere", "GET /"] {
        client.send(route, "").await;
    }
    let operator = client.token(None, "read").await;
    let metrics = text(client.send_as(Some(&operator), "GET /metrics", "").await).await;
    let counts: Vec<&str> =
        metrics.lines().filter(|line| line.starts_with("sluicegate_http_requests")).collect();
    assert_eq!(counts, [r#"sluicegate_http_requests_total{route="GET /v1/files/{*path}",status="404"} 2"#]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_problem_does_not_show_where_the_data_folder_is() {
    let client = Client::new().await;
    let home = client.server.shared().directory.tenants_folder().join(&client.server.tenant().id);
    let url = url::Url::from_file_path(home.join("files/feed.xml")).unwrap();
    let problem = json(client.send(&format!("PUT /v1/workflows/w?{url}=1"), "").await).await;
    assert_eq!(problem["message"], "unknown parameter `feed.xml`");
}
