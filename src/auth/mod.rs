//! The user's credentials: where they are kept, and how they are kept out of sight.

mod placeholder;
pub mod profiles;
mod redactor;
pub mod seal;
pub mod vault;

pub use redactor::{MASK, Redactor};
pub use seal::Seal;
pub use vault::Vault;
