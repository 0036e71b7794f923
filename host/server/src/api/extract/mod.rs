//! The arguments of handlers: who is asking, and what they sent.
//!
//! axum runs a handler's extractors from left to right, and the first that fails is the answer. Where
//! the handler has a refusal of its own that comes before an extractor's, it takes that argument as a
//! `Result<_, Problem>`, and looks at it afterwards.

pub(super) mod access;
mod body;
pub(super) mod load;
mod params;
pub(super) mod scope;

pub(super) use self::access::{Anyone, AsOperator, AsTenant};
pub(super) use self::body::{BodyStream, Document, Upload};
pub(super) use self::params::{
    ById, ByName, ByPath, IdempotencyKey, LastEventId, Query, UseParams, VarParams,
};
