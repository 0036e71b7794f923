//! The media types of bodies that have no schema, as types for `Upload<M>` and `Raw<M>`.

use aide::openapi::Content;

pub(crate) trait MediaType {
    const NAME: &'static str;

    /// How OpenAPI describes a body of this type.
    fn content() -> Content {
        Content::from([(Self::NAME.to_owned(), Default::default())])
    }
}

macro_rules! media_types {
    ($($type:ident = $name:literal,)*) => {$(
        pub(crate) enum $type {}

        impl MediaType for $type {
            const NAME: &'static str = $name;
        }
    )*};
}

media_types! {
    AnyJson = "application/json",
    EventStream = "text/event-stream",
    OctetStream = "application/octet-stream",
    OpenMetrics = "application/openmetrics-text; version=1.0.0; charset=utf-8",
    PlainText = "text/plain",
    Wasm = "application/wasm",
    Yaml = "application/yaml",
}
