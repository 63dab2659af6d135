//! A snapshot of the environment and `.env` files. The process's own environment never changes.

mod approval_level;
pub mod child;
mod dotenv;
pub mod kind;
mod layering;
mod login_shell;
mod secrets;
pub mod settings;
pub mod setup;
mod snapshot;

pub use approval_level::ApprovalLevel;
pub use dotenv::read_env_file;
pub use kind::YEAR;
pub use secrets::is_secret;
pub use settings::Setting;
pub use snapshot::{Config, Source};
