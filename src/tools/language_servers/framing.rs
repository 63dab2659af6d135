//! Reads and writes messages that follow a `Content-Length` header, within limits.

use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::time::Instant;

const MAX_MESSAGE: usize = 16 << 20;
const MAX_HEADERS: usize = 4096;

pub(super) fn frame(message: &Value) -> Vec<u8> {
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    Closed,
    NoMessage,
    TooLarge,
}

/// Gives the body of the next message.
pub(super) async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Vec<u8>, Fault> {
    let mut headers = (&mut *input).take(MAX_HEADERS as u64);
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        headers.read_until(b'\n', &mut line).await.map_err(|_| Fault::Closed)?;
        if !line.ends_with(b"\n") {
            return Err(if headers.limit() == 0 { Fault::NoMessage } else { Fault::Closed });
        }
        let line = String::from_utf8_lossy(&line).trim().to_lowercase();
        if let Some(value) = line.strip_prefix("content-length:") {
            length = Some(value.trim().parse::<usize>().map_err(|_| Fault::NoMessage)?);
        } else if line.is_empty()
            && let Some(length) = length
        {
            break length;
        }
    };
    if length > MAX_MESSAGE {
        return Err(Fault::TooLarge);
    }
    let mut body = vec![0; length];
    input.read_exact(&mut body).await.map_err(|_| Fault::Closed)?;
    Ok(body)
}

/// Tells when a server sends more than any real one does.
pub(super) struct FloodMeter {
    since: Instant,
    weight: usize,
}

impl FloodMeter {
    const PERIOD: Duration = Duration::from_secs(10);
    const MAX_WEIGHT: usize = 64 << 20;
    /// Handling a message costs about as much as this many bytes do.
    const WEIGHT_OF_MESSAGE: usize = 4 << 10;

    pub fn new() -> Self {
        Self { since: Instant::now(), weight: 0 }
    }

    /// Counts one message, and says whether it is part of a flood.
    pub fn is_flooded_by(&mut self, bytes: usize) -> bool {
        if self.since.elapsed() > Self::PERIOD {
            *self = Self::new();
        }
        self.weight += bytes + Self::WEIGHT_OF_MESSAGE;
        self.weight > Self::MAX_WEIGHT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_message_is_read_past_other_headers_and_a_bad_one_is_refused() {
        let mut two =
            &b"a banner\ncontent-length: 2\r\nContent-Type: x\r\n\r\n{}Content-Length: 1\n\n1"[..];
        assert_eq!(read(&mut two).await, Ok(b"{}".into()));
        assert_eq!(read(&mut two).await, Ok(b"1".into()));
        assert_eq!(read(&mut two).await, Err(Fault::Closed));
        assert_eq!(
            read(&mut &b"Content-Length: 99999999999\r\n\r\n"[..]).await,
            Err(Fault::TooLarge)
        );
        assert_eq!(read(&mut "y\n".repeat(5000).as_bytes()).await, Err(Fault::NoMessage));
    }
}
