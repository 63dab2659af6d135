//! Model calls beside the loop. Each asks for a text and runs no tool.

pub mod extraction;
pub mod moa;
pub mod quality;
mod whole_text;
