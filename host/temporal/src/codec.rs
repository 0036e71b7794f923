//! Moving large payloads to the shared store, so that Temporal holds only their digests.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use sluicegate_runtime::{Digest, Failure};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::Bucket;

/// How a [`Parcel`](crate::messages::Parcel) begins. Nothing else is moved, since clients in other languages could not fetch it.
const PARCEL: &[u8] = br#"{"sluicegate":"#;
/// The key in the metadata of a payload that has been moved.
const MOVED: &str = "sluicegate-moved";

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

pub(crate) struct Codec(pub(crate) Bucket);

impl Codec {
    fn each<F>(&self, payloads: Vec<Payload>, convert: fn(Bucket, Payload) -> F) -> Converted
    where
        F: Future<Output = Result<Payload, Failure>> + Send + 'static,
    {
        let all = try_join_all(payloads.into_iter().map(|payload| convert(self.0.clone(), payload)));
        all.map(|all| all.map_err(|failure| PayloadConversionError::EncodingError(failure.into()))).boxed()
    }
}

impl PayloadCodec for Codec {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        self.each(payloads, send_away)
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        self.each(payloads, bring_back)
    }
}

async fn send_away(bucket: Bucket, mut payload: Payload) -> Result<Payload, Failure> {
    let head = |rest| serde_json::Deserializer::from_slice(rest).into_iter::<(String, usize)>().next()?.ok();
    if let Some((folder, _)) =
        payload.data.strip_prefix(PARCEL).and_then(head).filter(|(_, most)| payload.data.len() > *most)
    {
        let (digest, data) = (Digest::of(&payload.data), std::mem::take(&mut payload.data));
        bucket.keep_blob(&folder, digest, || Ok(data.into())).await?;
        payload.data = serde_json::json!([folder, digest]).to_string().into();
        payload.metadata.insert(MOVED.to_owned(), Vec::new());
    }
    Ok(payload)
}

async fn bring_back(bucket: Bucket, mut payload: Payload) -> Result<Payload, Failure> {
    if let Some((folder, digest)) = payload
        .metadata
        .remove(MOVED)
        .and_then(|_| serde_json::from_slice::<(String, Digest)>(&payload.data).ok())
    {
        payload.data = bucket.blob(&folder, digest).await?.into();
    }
    Ok(payload)
}
