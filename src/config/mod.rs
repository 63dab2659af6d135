//! A snapshot of the environment and `.env` files. The process's own environment never changes.

mod dotenv;
pub mod kind;
mod layering;
mod secrets;
pub mod settings;
mod snapshot;

pub use kind::{YEAR, switch};
pub use secrets::is_secret;
pub use settings::Setting;
pub use snapshot::{Config, Source};
