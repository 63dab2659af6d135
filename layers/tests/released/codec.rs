//! Framing, the envelope, the router, and the client's responses.

use layers::{MAX_FRAME, json::MAX_VALUES, testing::Client};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tower::layer::util::Identity;

use crate::agent::*;

fn client() -> Client {
    under(Identity::new())
}

#[tokio::test(start_paused = true)]
async fn each_frame_gets_its_answer_and_the_connection_goes_on() {
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"echo","params":{{"a":{}{}}}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let cases: &[(&[u8], &[&str])] = &[
        (b"", &[]),
        (b" \t\r", &[]),
        (b"{", &["null -32700"]),
        (b"{} {}", &["null -32700"]),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"echo\",\"params\":{\"a\":\"\xff\"}}", &["null -32700"]),
        (b"7", &["null -32600"]),
        (br#"["2.0",1,"echo",{}]"#, &["null -32600"]),
        (br#"{"jsonrpc":"2.0","id":1}"#, &["1 -32600"]),
        (br#"{"id":1,"method":"echo"}"#, &["1 -32600"]),
        (br#"{"jsonrpc":"2.0","id":1,"method":7}"#, &["1 -32600"]),
        (br#"{"jsonrpc":"2.0","id":{},"method":"echo"}"#, &["null -32600"]),
        (br#"{"jsonrpc":"2.0","id":1,"method":"nope"}"#, &["1 -32601"]),
        (br#"{"jsonrpc":"2.0","method":"nope"}"#, &[]),
        (br#"{"jsonrpc":"2.0","id":"unknown","result":{}}"#, &[]),
        (br#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700}}"#, &[]),
        (br#"{"jsonrpc":"2.0","id":1,"method":"typed","params":{"does":1}}"#, &["1 -32602"]),
        (br#"{"jsonrpc":"2.0","id":1,"method":"typed","params":["x"]}"#, &["1 -32602"]),
        (deep.as_bytes(), &["1 -32602"]),
        (br#"{"jsonrpc":"2.0","id":1,"method":"typed","params":null}"#, &["1 {}", "s: after"]),
        (br#"{"jsonrpc":"2.0","id":null,"method":"echo"}"#, &["null {}"]),
        (br#"{"jsonrpc":"2.0","id":-1.5,"method":"ech\u006f","type":"x"}"#, &["-1.5 {}"]),
        (b"\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"echo\"}\r", &["\"a\" {}"]),
        (
            br#"{"jsonrpc":"2.0","id":1,"method":"echo","params":{"a":"\ud83d \ude00 \ud83d\ude00 \\ud83d"}}"#,
            &["1 {\"a\":\"\u{fffd} \u{fffd} \u{1f600} \\\\ud83d\"}"],
        ),
    ];
    let mut client = client();
    for (frame, expected) in cases {
        client.send(frame).await;
        client.send(r#"{"jsonrpc":"2.0","id":0,"method":"echo"}"#).await;
        expect(&mut client, 0, &[*expected, &["0 {}"]].concat()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn frames_may_be_split_at_any_byte() {
    let input = "{\"jsonrpc\":\"2.0\",\"id\":\"é\",\"method\":\"echo\"}\r\n\n{\n{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"echo\"}";
    for size in 1..input.len() {
        let mut client = client();
        for piece in input.as_bytes().chunks(size) {
            client.writer.write_all(piece).await.unwrap();
            tokio::time::sleep(SECOND).await;
        }
        client.writer.shutdown().await.unwrap();
        expect(&mut client, 0, &["\"é\" {}", "null -32700", "2 {}"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_frame_past_the_limit_is_refused_by_its_id() {
    let mut client = client();
    for (size, expected) in
        [(MAX_FRAME, "9 -32601"), (MAX_FRAME + 1, "9 -32600"), (MAX_FRAME + 200_000, "9 -32600")]
    {
        let mut frame = br#"{"jsonrpc":"2.0","id":9,"method":"nope","pad":""#.to_vec();
        frame.resize(size - 2, b'x');
        frame.extend(b"\"}");
        client.send(frame).await;
        expect(&mut client, 0, &[expected]).await;
    }
    assert_eq!(client.call("echo", json!({})).await["result"], json!({}));
}

#[tokio::test(start_paused = true)]
async fn a_frame_of_too_many_values_is_refused_but_commas_in_a_text_are_no_values() {
    let mut client = client();
    let values = "0,".repeat(MAX_VALUES);
    for (pad, expected) in
        [(format!("[{values}0]"), "9 -32600"), (format!(r#""\"{values}""#), "9 -32601")]
    {
        client.send(format!(r#"{{"jsonrpc":"2.0","id":9,"method":"nope","pad":{pad}}}"#)).await;
        expect(&mut client, 0, &[expected]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn responses_are_read_leniently() {
    for (members, expected) in [
        (r#""result":7,"error":null"#, "Ok(7)"),
        (r#""result":"seven""#, "Malformed"),
        (r#""error":{"code":-32601,"message":"no","extra":1}"#, "MethodNotFound"),
        (r#""error":"text""#, "gave no reason"),
    ] {
        let mut client = client();
        client.request("later", json!({ "does": "request" })).await;
        let id = &client.next().await["id"];
        client.send(format!(r#"{{"id":{id},{members}}}"#)).await;
        let said = gist(&client.next().await);
        assert!(said.contains(expected), "{members}: {said}");
    }
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_cap_are_refused_but_a_cancel_gets_through() {
    let mut client = whole(&Default::default());
    for _ in 0..4097 {
        client.request("later", json!({ "does": "hang" })).await;
    }
    expect(&mut client, 0, &["4097 -32600"]).await;
    client.notify("$/cancel_request", json!({ "requestId": 1 })).await;
    expect(&mut client, 1, &["1 -32800"]).await;
    assert_eq!(client.call("echo", json!({})).await["result"], json!({}));
}
