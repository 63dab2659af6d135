//! An in-memory client for tests and benchmarks. Its methods panic where a test should fail.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio_util::sync::CancellationToken;

use crate::{FrameService, Peer, serve};

const PIPE_BYTES: usize = 64 << 10;

/// The client's end of a connection to a stack that runs in a task of its own.
#[derive(Debug)]
pub struct Client {
    /// This gives what the agent writes.
    pub reader: BufReader<DuplexStream>,
    /// The agent reads what is written here. Shut it down to end the input.
    pub writer: DuplexStream,
    last_id: u64,
}

impl Client {
    /// Serves `stack` and connects to it.
    pub fn connect<S: FrameService>(stack: impl FnOnce(Peer) -> S + Send + 'static) -> Self {
        let (writer, input) = duplex(PIPE_BYTES);
        let (output, reader) = duplex(PIPE_BYTES);
        tokio::spawn(serve(input, output, stack, CancellationToken::new()));
        Self { reader: BufReader::new(reader), writer, last_id: 0 }
    }

    /// Writes these bytes and a newline.
    pub async fn send(&mut self, line: impl AsRef<[u8]>) {
        let line = [line.as_ref(), b"\n"].concat();
        self.writer.write_all(&line).await.expect("the agent stopped reading");
    }

    /// Sends a request and returns its id.
    pub async fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.send(request.to_string()).await;
        id
    }

    /// Sends a notification.
    pub async fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
            .await;
    }

    /// Answers a request of the agent.
    pub async fn respond(&mut self, request: &Value, result: Value) {
        let response = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        self.send(response.to_string()).await;
    }

    /// Reads the agent's next message, or `None` when it has closed the connection.
    pub async fn try_next(&mut self) -> Option<Value> {
        let mut line = String::new();
        let read = self.reader.read_line(&mut line).await.expect("the agent wrote no UTF-8");
        (read > 0).then(|| serde_json::from_str(&line).expect("the agent wrote no JSON"))
    }

    /// Reads the agent's next message.
    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("the agent closed the connection")
    }

    /// Sends a request and returns its response, skipping the messages before it.
    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params).await;
        loop {
            let message = self.next().await;
            if message["id"] == id {
                return message;
            }
        }
    }
}
