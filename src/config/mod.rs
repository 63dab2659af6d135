//! A snapshot of the environment and `.env` files. The process's own environment never changes.

mod approval_level;
mod dotenv;
pub mod kind;
mod layering;
mod secrets;
pub mod settings;
mod snapshot;

pub use approval_level::ApprovalLevel;
pub use kind::{YEAR, switch};
pub use secrets::is_secret;
pub use settings::Setting;
pub use snapshot::{Config, Source};
