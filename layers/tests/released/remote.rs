//! Addresses. The server and the bridge are tested through an agent's binary, on real sockets.

use layers::transport::remote::Endpoint;

#[test]
fn addresses_are_completed_or_refused() {
    for (text, expected) in [
        ("tcp://127.0.0.1:0", Some(("tcp://127.0.0.1:0", false))),
        ("tcp://0.0.0.0:1", Some(("tcp://0.0.0.0:1", true))),
        ("ws://[::1]:1", Some(("ws://[::1]:1/acp", false))),
        ("WS://LocalHost:1/", Some(("ws://localhost:1/acp", false))),
        ("ws://localhost.example.com", Some(("ws://localhost.example.com:80/acp", true))),
        ("wss://example.com/team/acp", Some(("wss://example.com:443/team/acp", false))),
        ("tcp://localhost", None),
        ("tcp://localhost:1/acp", None),
        ("ws://user:secret@localhost:1", None),
        ("http://localhost:1", None),
        ("localhost:1", None),
        ("", None),
    ] {
        let parsed = text.parse::<Endpoint>().ok().map(|at| (at.to_string(), at.is_exposed()));
        assert_eq!(parsed.as_ref().map(|(at, exposed)| (&**at, *exposed)), expected, "{text}");
    }
}

#[test]
fn a_bare_address_is_told_what_it_lacks() {
    let error = "127.0.0.1:7700".parse::<Endpoint>().unwrap_err();
    assert!(error.to_string().starts_with("no scheme; write tcp://"), "{error}");
}
