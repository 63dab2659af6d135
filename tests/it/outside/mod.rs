//! Tests against real outside programs. Each is `#[ignore]`d; `.ci/run` installs the programs and
//! runs them. `support::outside` finds a program in the folder that `CHATCLI_TEST_TOOLS` names.

mod clients;
mod disks;
mod keychain;
mod language_servers;
mod mcp;
mod models;
mod remote;
#[cfg(target_os = "linux")]
mod sandbox;
