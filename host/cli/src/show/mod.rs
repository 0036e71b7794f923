//! All that is shown to a person. Text from guests passes through `printable` on its way here.

pub mod component;
pub mod failure;
mod screen;
pub mod summary;
pub mod table;

pub use screen::Screen;
