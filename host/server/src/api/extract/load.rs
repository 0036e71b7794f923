//! How a route's requests count against their tenant's limits, as a type for `AsTenant<S, L>`.

pub(crate) trait Load {
    /// Whether a request counts among the tenant's requests under way until its handler has answered.
    const TAKES_REQUEST_SLOT: bool;
    /// Whether the answer to a GET is built in memory, so that the request must wait for a turn to do so.
    const ANSWERS_FROM_MEMORY: bool;
}

/// Most routes are of this kind, and it is the default.
pub(crate) enum Ordinary {}

impl Load for Ordinary {
    const TAKES_REQUEST_SLOT: bool = true;
    const ANSWERS_FROM_MEMORY: bool = true;
}

/// The answer is a stream. It outlasts the handler, which must take a request slot for it.
pub(crate) enum Streaming {}

impl Load for Streaming {
    const TAKES_REQUEST_SLOT: bool = true;
    const ANSWERS_FROM_MEMORY: bool = false;
}

/// Calls have a quota of their own, which the handler applies.
pub(crate) enum Call {}

impl Load for Call {
    const TAKES_REQUEST_SLOT: bool = false;
    const ANSWERS_FROM_MEMORY: bool = false;
}
