//! Moving large payloads to the shared store.
//!
//! Temporal takes a payload of at most 2 MB, and limits the size of a history, while a plan, a variable
//! or an output may be much larger. The [`OffloadCodec`] sees every payload on its way to or from
//! Temporal. It stores a large one under its digest in the run's folder, and gives Temporal only the
//! folder and the digest. On the way back it fetches the bytes, and checks them against the digest.
//!
//! A codec sees only bytes, so the payload itself has to say where it may go. That is what wrapping a
//! value in an [`Offloadable`] does. Nothing else is moved, since a workflow in another language that
//! calls `sluicegate.call` has no codec with which to fetch it.
//!
//! A moved payload is deleted with its run.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Digest, Failure};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::Bucket;
use crate::layout::RunRef;
use crate::messages::serialize_as_array;

/// How the JSON of an [`Offloadable`] begins.
const OFFLOADABLE_PREFIX: &[u8] = br#"{"sluicegate":"#;
/// The key in the metadata of a payload that has been moved.
const MOVED_KEY: &str = "sluicegate-moved";
const MAX_INLINE_BYTES: usize = 16 << 10;
/// A thousand payloads of this size fit in one message to Temporal, which may have 4 MB.
const MAX_INLINE_BYTES_IN_BATCH: usize = 3 << 10;

/// A value that goes through the shared store if its JSON is large.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offloadable<T> {
    /// This must stay the first field, because the codec reads it without parsing the rest.
    #[serde(rename = "sluicegate")]
    rule: OffloadRule,
    pub(crate) value: T,
}

impl<T> Offloadable<T> {
    pub(crate) fn new(run: &RunRef, value: T) -> Self {
        Self::with_limit(run, MAX_INLINE_BYTES, value)
    }

    /// For a value of which a thousand may be sent at once.
    pub(crate) fn batched(run: &RunRef, value: T) -> Self {
        Self::with_limit(run, MAX_INLINE_BYTES_IN_BATCH, value)
    }

    fn with_limit(run: &RunRef, max_inline_bytes: usize, value: T) -> Self {
        Self { rule: OffloadRule { folder: run.payloads_folder(), max_inline_bytes }, value }
    }
}

#[derive(Deserialize)]
struct OffloadRule {
    folder: String,
    max_inline_bytes: usize,
}
serialize_as_array!(OffloadRule { folder, max_inline_bytes });

impl OffloadRule {
    /// The rule at the start of a payload, if that is an [`Offloadable`].
    fn of(json: &[u8]) -> Option<Self> {
        let rest = json.strip_prefix(OFFLOADABLE_PREFIX)?;
        Self::deserialize(&mut serde_json::Deserializer::from_slice(rest)).ok()
    }
}

/// What Temporal holds in place of a moved payload.
#[derive(Deserialize)]
struct Pointer {
    folder: String,
    digest: Digest,
}
serialize_as_array!(Pointer { folder, digest });

pub(crate) struct OffloadCodec {
    pub(crate) bucket: Bucket,
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for OffloadCodec {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        self.convert_all(payloads, offload)
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        self.convert_all(payloads, restore)
    }
}

impl OffloadCodec {
    fn convert_all<F>(&self, payloads: Vec<Payload>, convert: fn(Bucket, Payload) -> F) -> Converted
    where
        F: Future<Output = Result<Payload, Failure>> + Send + 'static,
    {
        let all = try_join_all(payloads.into_iter().map(|payload| convert(self.bucket.clone(), payload)));
        async { all.await.map_err(|failure| PayloadConversionError::EncodingError(failure.into())) }.boxed()
    }
}

async fn offload(bucket: Bucket, mut payload: Payload) -> Result<Payload, Failure> {
    let Some(rule) = OffloadRule::of(&payload.data) else { return Ok(payload) };
    if payload.data.len() <= rule.max_inline_bytes {
        return Ok(payload);
    }
    let data = std::mem::take(&mut payload.data);
    let pointer = Pointer { folder: rule.folder, digest: Digest::of(&data) };
    bucket.put_blob(&pointer.folder, pointer.digest, || Ok(data.into())).await?;
    payload.data = serde_json::json!(pointer).to_string().into();
    payload.metadata.insert(MOVED_KEY.to_owned(), Vec::new());
    Ok(payload)
}

async fn restore(bucket: Bucket, mut payload: Payload) -> Result<Payload, Failure> {
    if payload.metadata.remove(MOVED_KEY).is_some()
        && let Ok(pointer) = serde_json::from_slice::<Pointer>(&payload.data)
    {
        payload.data = bucket.blob(&pointer.folder, pointer.digest).await?.into();
    }
    Ok(payload)
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Code;

    use super::*;
    use crate::testing::{empty_bucket, round_trip};

    fn payload(value: impl Serialize) -> Payload {
        Payload { data: serde_json::to_vec(&value).unwrap(), ..Payload::default() }
    }

    #[tokio::test]
    async fn a_payload_past_its_limit_goes_through_the_store_and_comes_back_the_same() {
        let (bucket, _folder) = empty_bucket().await;
        let run = RunRef::local("r1");
        let large = payload(Offloadable::batched(&run, "x".repeat(4000)));

        let moved = offload(bucket.clone(), large.clone()).await.unwrap();
        assert!(moved.data.len() < 200 && moved.metadata.contains_key("sluicegate-moved"));
        assert_eq!(restore(bucket.clone(), moved.clone()).await.unwrap(), large);

        bucket.delete_folder(&run.folder()).await.unwrap();
        assert_eq!(restore(bucket, moved).await.unwrap_err().code, Code::StoreDamaged);
    }

    #[tokio::test]
    async fn a_small_payload_and_another_workflows_payload_stay_as_they_are() {
        let (bucket, _folder) = empty_bucket().await;
        let small = payload(Offloadable::new(&RunRef::local("r1"), "x".repeat(4000)));
        let foreign = payload(serde_json::json!({ "sluicegate": "x".repeat(100_000) }));
        for payload in [small, foreign] {
            assert_eq!(offload(bucket.clone(), payload.clone()).await.unwrap(), payload);
            assert_eq!(restore(bucket.clone(), payload.clone()).await.unwrap(), payload);
        }
    }

    #[test]
    fn a_pointer_is_as_released() {
        let pointer: Pointer = round_trip(
            r#"["own/runs/01a2e161-4bc7-763e-b5d6-6f317b6d8eac/payloads","sha256:85c903890324c67d39ddf130a7f5a30fa292b7b3427c8ce53e96e1d83614ddd6"]"#,
        );
        assert_eq!(pointer.folder, RunRef::local("01a2e161-4bc7-763e-b5d6-6f317b6d8eac").payloads_folder());
    }
}
