//! Whatever a client sends, the connection ends cleanly and writes only JSON-RPC.

#![no_main]

use layers::{CodecLayer, Router, serve};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tower::Layer;

fn frames(input: &[u8]) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let mut output = Vec::new();
    let stack = |peer| CodecLayer::new(peer).layer(Router::new(()));
    runtime.expect("a runtime").block_on(serve(
        input,
        &mut output,
        stack,
        CancellationToken::new(),
    ));
    for line in output.split_inclusive(|&byte| byte == b'\n') {
        serde_json::from_slice::<&serde_json::value::RawValue>(line).expect("a line of JSON");
        // An id is echoed as it came, and may be a number that no `Value` holds.
        if let Ok(frame) = serde_json::from_slice::<Value>(line) {
            assert_eq!(frame["jsonrpc"], "2.0");
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| frames(input));
