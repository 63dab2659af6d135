//! Links the release binary so that start-up touches few pages, which halves its idle memory.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=packaging/startup.ld");
    let var = |name| env::var(name).unwrap_or_default();
    if var("PROFILE") != "release" || var("HOST") != var("TARGET") || !cfg!(target_os = "linux") {
        return;
    }
    let order = format!("-T{}/packaging/startup.ld", var("CARGO_MANIFEST_DIR"));
    for flag in [&order, "-Wl,-z,pack-relative-relocs"] {
        // Not every linker reads the script, and glibc before 2.36 cannot load packed relocations.
        if works(flag, Path::new(&var("OUT_DIR"))).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

/// Whether an empty program links with `flag`, and then runs.
fn works(flag: &str, dir: &Path) -> std::io::Result<bool> {
    fs::write(dir.join("probe.rs"), "fn main() {}")?;
    let user_flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_default());
    rustc.arg(dir.join("probe.rs")).arg("--out-dir").arg(dir).arg(format!("-Clink-arg={flag}"));
    rustc.args(user_flags.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.status()?.success() && Command::new(dir.join("probe")).status()?.success())
}
