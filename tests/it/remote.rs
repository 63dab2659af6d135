//! `--listen` and `--connect`, on loopback.

mod admission;
mod bridge;
mod release;
mod survival;

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

const BOTH: [&str; 2] = ["tcp://127.0.0.1:0", "ws://127.0.0.1:0"];

/// The `HOST:PORT` of a URL.
pub fn address(url: &str) -> &str {
    url.split('/').nth(2).unwrap()
}

/// Writes a self-signed certificate for loopback and its key, and gives their paths.
pub fn certificate(world: &World) -> (String, String) {
    let made =
        rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap();
    world.write("~/cert.pem", made.cert.pem());
    world.write("~/key.pem", made.signing_key.serialize_pem());
    (world.abs("~/cert.pem"), world.abs("~/key.pem"))
}

fn socket(url: &str) -> TcpStream {
    let socket = TcpStream::connect(address(url)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

/// Sends bytes, and gives all that comes back before the server closes the socket.
#[track_caller]
fn exchange(url: &str, request: impl AsRef<[u8]>) -> String {
    let (mut socket, mut response) = (socket(url), Vec::new());
    socket.write_all(request.as_ref()).unwrap();
    socket.read_to_end(&mut response).unwrap();
    String::from_utf8_lossy(&response).into_owned()
}

fn upgrade(headers: &str) -> String {
    format!(
        "GET /acp HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n{headers}\r\n"
    )
}

fn write_file() -> Reply {
    call("write_file", json!({"file": "new.txt", "content": "made"}))
}
