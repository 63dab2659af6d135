//! The table of providers. It is plain data, and stands below both `config`, which learns from it
//! which variables are keys and addresses, and `llm`, which learns how to call each provider.

mod lookup;
mod row;
mod table;

pub use lookup::{UnknownProvider, find, is_credential, owner_of, variables};
pub use row::*;
pub use table::ALL;
