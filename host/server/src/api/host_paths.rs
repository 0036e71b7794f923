//! Keeping the server's own paths out of its answers.
//!
//! An agent whose feed is one of its tenant's files names that feed by a `file:` URL, in its status and
//! in its failures. The URL shows where the data folder is, so it is cut down to the path that the
//! tenant wrote.
//!
//! A response cannot do that itself, as it does not know the data folder. So JSON that has such a URL
//! is not put in the body. It travels in an extension of the response, and the middleware makes the
//! body from it. A response that somehow missed the middleware would be empty, and so give nothing away.

use axum::body::Body;
use axum::response::Response;
use serde::Serialize;
use url::Url;

use crate::TenantDirectory;

#[derive(Clone)]
struct JsonWithFileUrls(String);

/// A response with `value` as JSON, in which the host's paths will be hidden. It has no headers.
pub(super) fn json_response(value: &impl Serialize) -> Response {
    let json = serde_json::to_string(value).unwrap_or_default();
    if !json.contains("file:///") {
        return Response::new(json.into());
    }
    let mut response = Response::new(Body::empty());
    response.extensions_mut().insert(JsonWithFileUrls(json));
    response
}

/// Gives a response the body that [`json_response`] held back, if it did.
pub(super) fn finish_body(response: &mut Response, directory: &TenantDirectory) {
    let Some(JsonWithFileUrls(json)) = response.extensions_mut().remove() else { return };
    let json = match Url::from_directory_path(directory.tenants_folder()) {
        Ok(tenants_folder) => hide(&json, &tenants_folder),
        // The data folder was given as a relative path, with which no URL begins.
        Err(()) => json,
    };
    *response.body_mut() = json.into();
}

/// Removes each `TENANTS_FOLDER/ID/files/` from `text`.
fn hide(text: &str, tenants_folder: &Url) -> String {
    let mut parts = text.split(tenants_folder.as_str());
    let mut hidden = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once("/files/") {
            Some((_tenant_id, rest)) => hidden.push_str(rest),
            None => hidden.push_str(part),
        }
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_urls_of_tenants_files_are_cut_down() {
        let folder = Url::from_directory_path("/my data/tenants").unwrap();
        let text = "file:///my%20data/tenants/a.01/files/in/files/feed.xml, \
            file:///my%20data/tenants/a.01/files/b.xml and https://example.com/files/c.xml";
        assert_eq!(hide(text, &folder), "in/files/feed.xml, b.xml and https://example.com/files/c.xml");
    }
}
