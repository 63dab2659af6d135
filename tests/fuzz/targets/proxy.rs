#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| chatcli::fuzz::proxy(input));
