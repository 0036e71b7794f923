//! From the text of a `use` to a component that is compiled, linked and described.
//!
//! 1. `fetch` turns the text into an [`ActivityCode`]: the bytes of a `.wasm` file, or a native activity.
//! 2. `loader` finds the machine code for those bytes, by their [`Digest`]. It looks among the components
//!    that are in use, then in the `cache` on disk, and only then has the `compiler` make it.
//! 3. `linked` links the code against the sandbox. If that fails, `identify` says what the file is.
//! 4. The component is asked for its [`Description`], in a sandbox with no grants.
//!
//! The file is trusted at no point. Its size, the time and memory for compiling it, the call that
//! describes it and the description itself all have limits.

mod cache;
mod code;
mod compiler;
mod component;
mod description;
mod digest;
mod fetch;
mod identify;
mod linked;
mod loader;
mod manifest;
mod wasm;

pub(crate) use cache::Cache;
pub use code::{ActivityCode, ActivityCodes};
pub(crate) use compiler::Compiler;
pub use component::Component;
pub(crate) use component::Implementation;
pub use description::{Arity, Content, Description, Needs, Port};
pub use digest::Digest;
pub(crate) use loader::{CompileObserver, Loader};
pub use wasm::Wasm;
