//! From the bytes of a `.wasm` file to a component that is compiled, linked and described.

mod cache;
mod code;
mod compiler;
mod component;
mod description;
mod fetch;
mod identify;
mod loader;
mod wasm;

pub(crate) use cache::Cache;
pub use code::{ActivityCode, ActivityCodes};
pub(crate) use compiler::Compiler;
pub use component::Component;
pub(crate) use component::Implementation;
pub use description::{Arity, Content, Description, Needs, Port};
pub(crate) use loader::{CompileObserver, Loader};
pub use wasm::{Digest, Wasm};
