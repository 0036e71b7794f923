//! Pulling for a tenant: with no credentials, and from granted origins alone.
//!
//! A registry can send a client anywhere, for a token or for a blob, and the library that pulls for the
//! machine's own user would follow it. A tenant could use that to reach a service inside the operator's
//! network. So this module makes the two requests of a pull itself, through a client (`client.rs`) that
//! checks every hop against the grants.
//!
//! It does not use the cache, which another may have filled with what this tenant must not see.

mod client;

use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use sluicegate_runtime::{Digest, Network, Wasm};
use sluicegate_workflow::{Code, Failure, Grants, Size};
use url::Url;

use self::client::ConfinedClient;
use crate::artifact::{Artifact, WASM_MEDIA_TYPE};

const LARGEST_MANIFEST: Size = Size::mib(4);

pub(crate) async fn pull(
    artifact: &Artifact<'_>,
    network: &Network,
    grants: &Grants,
) -> Result<Wasm, Failure> {
    let mut client = ConfinedClient::new(network, grants);

    let version = artifact.reference.digest().or(artifact.reference.tag()).unwrap_or("latest");
    let manifest_url = api_url(artifact, &format!("manifests/{version}"))?;
    let manifest = client.get(&manifest_url, OCI_IMAGE_MEDIA_TYPE, LARGEST_MANIFEST).await?;
    artifact.verify_manifest(&manifest)?;

    let digest: Digest = artifact.wasm_layer(&manifest)?.digest.parse()?;
    let layer_url = api_url(artifact, &format!("blobs/{digest}"))?;
    let bytes = client.get(&layer_url, WASM_MEDIA_TYPE, Wasm::LARGEST).await?;
    artifact.verified_wasm(bytes, digest)
}

/// The URL of `path` within the artifact's repository.
fn api_url(artifact: &Artifact<'_>, path: &str) -> Result<Url, Failure> {
    let scheme = if artifact.uses_tls() { "https" } else { "http" };
    let registry = artifact.reference.resolve_registry();
    let repository = artifact.reference.repository();
    Url::parse(&format!("{scheme}://{registry}/v2/{repository}/{path}")).map_err(|error| {
        Failure::of(Code::InvalidReference, format!("`{}` is not valid", artifact.name)).because(&error)
    })
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Runtime;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;
    use crate::artifact::tests::manifest_of;

    /// Serves HTTP on loopback, and returns its address. `answer` is given the head of each request.
    async fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            loop {
                let (socket, _) = listener.accept().await.unwrap();
                let mut socket = BufReader::new(socket);
                let mut head = String::new();
                while socket.read_line(&mut head).await.unwrap() > "\r\n".len() {}
                let response = answer(&head);
                socket.write_all(response.as_bytes()).await.unwrap();
            }
        });
        address
    }

    fn response(status_and_headers: &str, body: &str) -> String {
        let length = body.len();
        format!(
            "HTTP/1.1 {status_and_headers}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        )
    }

    /// A registry that wants a token, and that leaves both tokens and blobs to a second server.
    struct Servers {
        registry: String,
        storage: String,
    }

    impl Servers {
        /// The manifest is that of the text `component`, whatever `blob` is served.
        async fn start(blob: &'static str) -> Self {
            let storage = serve(move |head| {
                if head.contains("authorization") {
                    response("400 The token was passed on", "")
                } else if head.starts_with("GET /token?scope=pull ") {
                    response("200 OK", r#"{"token":"pass"}"#)
                } else {
                    response("200 OK", blob)
                }
            })
            .await;
            let challenge =
                format!(r#"www-authenticate: Bearer realm="http://{storage}/token",scope="pull""#);
            let location = format!("location: http://{storage}/blob");
            let registry = serve(move |head| {
                if !head.contains("Bearer pass") {
                    response(&format!("401 Unauthorized\r\n{challenge}"), "")
                } else if head.starts_with("GET /v2/tool/manifests/1 ") {
                    response("200 OK", &manifest_of(WASM_MEDIA_TYPE, "component"))
                } else {
                    response(&format!("307 Temporary Redirect\r\n{location}"), "")
                }
            })
            .await;
            Self { registry, storage }
        }
    }

    async fn pull_from(registry: &str, granted: &[&str]) -> Result<Wasm, Failure> {
        let net = granted.iter().map(|address| format!("http://{address}").parse().unwrap()).collect();
        let runtime = Runtime::builder().instances(1).cache(None).build().unwrap();
        let name = format!("oci://{registry}/tool:1");
        pull(&Artifact::parse(&name)?, runtime.network(), &Grants { net, ..Grants::default() }).await
    }

    #[tokio::test]
    async fn a_pull_goes_to_another_origin_only_if_granted_and_without_the_token() {
        let Servers { registry, storage } = Servers::start("component").await;
        let wasm = pull_from(&registry, &[&registry, &storage]).await.unwrap();
        assert_eq!(wasm.digest(), Digest::of(b"component"));

        let refusal = pull_from(&registry, &[&registry]).await.err().unwrap();
        assert!(refusal.hints[0].starts_with("ask the operator to grant it"), "{refusal}");
    }

    #[tokio::test]
    async fn a_layer_that_is_not_the_one_in_the_manifest_is_refused() {
        let Servers { registry, storage } = Servers::start("something else").await;
        let refusal = pull_from(&registry, &[&registry, &storage]).await.err().unwrap();
        assert_eq!(refusal.code, Code::DigestMismatch);
    }

    #[tokio::test]
    async fn a_loop_of_redirects_ends() {
        let registry = serve(|_| response("302 Found\r\nlocation: /again", "")).await;
        let refusal = pull_from(&registry, &[&registry]).await.err().unwrap();
        assert_eq!(refusal.message, "the registry redirects too often");
    }
}
