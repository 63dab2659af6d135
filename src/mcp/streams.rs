//! A server's output as lines or events, at a bounded cost in memory and processor time.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseStream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use super::message::{END_BYTES, MAX_BYTES};

/// A line this long is taken never to end, and ends the stream.
const ENDLESS: usize = 128 << 20;
/// A line is read in pieces of this size, so that a long one is never all in memory.
const PIECE: u64 = 64 << 10;

/// The lines of `output`, with their ends. One that is over `limit` loses its middle, and is still
/// over it.
pub fn lines(
    output: impl AsyncRead + Send + Unpin + 'static,
    limit: usize,
) -> BoxStream<'static, String> {
    let next = move |(mut output, count): (BufReader<_>, u64)| async move {
        // A flood slows the server down, not us.
        if count.is_multiple_of(128) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let mut line = Vec::new();
        let mut length = 0;
        while !line.ends_with(b"\n") && length < ENDLESS {
            match (&mut output).take(PIECE).read_until(b'\n', &mut line).await {
                Ok(0) | Err(_) => break,
                Ok(read) => length += read,
            }
            if line.len() > limit + END_BYTES {
                line.drain(limit..line.len() - END_BYTES);
            }
        }
        let line = String::from_utf8_lossy(&line).into_owned();
        (1..ENDLESS).contains(&length).then_some((line, (output, count + 1)))
    };
    stream::unfold((BufReader::new(output), 1), next).fuse().boxed()
}

/// The server-sent events of a response, a last one that lacks its blank line included.
pub fn events(response: Response) -> BoxStream<'static, Sse> {
    let body = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other).boxed());
    // The parser would gather an event of any number of lines, so the bytes of each are counted.
    let gathered = Arc::new(AtomicUsize::new(0));
    let counted = gathered.clone();
    let lines = lines(body, MAX_BYTES)
        .take_while(move |line| {
            let earlier = counted.fetch_add(line.len(), Relaxed);
            ready(earlier < 2 * MAX_BYTES)
        })
        .chain(stream::iter(["\n\n".to_owned()]))
        .map(|line| Ok::<_, Infallible>(Bytes::from(line)));
    SseStream::from_bytes_stream(lines)
        .filter_map(|event| ready(event.ok()))
        .inspect(move |_| gathered.store(0, Relaxed))
        .boxed()
}
