//! A fuzzer's way into the classifier.

use super::{Class, classify};

/// Classifies a line, and checks that a wrapper does not lower its class.
pub fn command(input: &[u8]) {
    let line = String::from_utf8_lossy(input);
    let analysis = classify(&line);
    assert!(analysis.commands.iter().all(|command| command.class <= analysis.class));
    let wrapped = classify(&format!("ls && sh -c -- '{}'", line.replace('\'', r"'\''"))).class;
    assert!(wrapped > Class::ReadOnly || analysis.class == Class::ReadOnly, "{line}");
}
