//! Runs one connection: its read loop, its writer and the way in which they end.

use std::{
    convert::Infallible,
    io,
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, Stream, StreamExt, future};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    task::{coop::unconstrained, yield_now},
    time::{Instant, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::{Layer, Service};

use crate::{
    Call, CodecLayer, Error, Frame, MAX_FRAME, Outcome, Peer, Reply, error,
    framing::{LineDecoder, read_frames},
    outbox::HARD_LIMIT,
    readiness,
};

/// Calls and output get this long once the input has ended. A cancelled turn's grace fits in it.
const FINISH: Duration = Duration::from_millis(1100);
/// Past that, winding up is given up when it has made no progress for this long.
const STALL: Duration = Duration::from_millis(500);
/// The last responses get this long to be written, even if the calls took all the time.
const LAST_WRITE: Duration = Duration::from_millis(150);
/// The reader lets the writer run after this many frames, each KiB counting as one more.
const BURST: usize = 256;

/// A whole stack, with [`Codec`](crate::Codec) on top.
///
/// A layer such as tower's `ConcurrencyLimit` may even stand above the codec. While it is not ready,
/// requests are refused, and cancels and the client's responses still take effect.
pub trait FrameService:
    Service<Frame, Response = (), Error = Infallible, Future: Send + Unpin + 'static> + Send + 'static
{
}

impl<S> FrameService for S where
    S: Service<Frame, Response = (), Error = Infallible, Future: Send + Unpin + 'static>
        + Send
        + 'static
{
}

/// Serves one client over a pair of byte streams, a message to a line.
///
/// When the input ends, the output breaks or `shutdown` fires, short requests are answered, turns
/// are cancelled and the output is flushed. That takes under two seconds after `shutdown`; after the
/// input's end it goes on for as long as it makes progress.
pub async fn serve<S: FrameService>(
    reader: impl AsyncRead,
    writer: impl AsyncWrite,
    stack: impl FnOnce(Peer) -> S,
    shutdown: CancellationToken,
) {
    let peer = Peer::local();
    let connection = Connection { peer: peer.clone(), linger: Duration::ZERO, shutdown };
    connection
        .run(
            read_frames(reader, LineDecoder::new(MAX_FRAME)),
            write_lines(&peer, writer),
            stack(peer.clone()),
        )
        .await;
}

/// Writes the peer's outbox to `writer` until the outbox closes.
pub(crate) async fn write_lines(peer: &Peer, writer: impl AsyncWrite) -> io::Result<()> {
    let mut writer = pin!(writer);
    while let Some(batch) = peer.outbox().next_batch().await {
        for piece in batch.chunks(64 << 10) {
            writer.write_all(piece).await?;
            peer.outbox().wrote(piece.len());
        }
        writer.flush().await?;
    }
    Ok(())
}

pub(crate) struct Connection {
    pub peer: Peer,
    /// Turns go on for this long after the client is gone.
    pub linger: Duration,
    pub shutdown: CancellationToken,
}

impl Connection {
    /// Feeds `frames` to `stack` while `writer` empties the peer's outbox.
    pub async fn run(
        self,
        frames: impl Stream<Item = Frame>,
        writer: impl Future<Output = io::Result<()>>,
        stack: impl FrameService,
    ) {
        let calls = TaskTracker::new();
        let broken = CancellationToken::new();
        let writing = async {
            if let Err(error) = writer.await {
                tracing::info!(%error, "cannot write to the client");
            }
            self.peer.outbox().abandon();
            broken.cancel();
            std::future::pending().await
        };
        let reading = async {
            let linger = tokio::select! {
                () = self.read(frames, stack, &calls) => self.linger,
                () = broken.cancelled() => self.linger,
                () = self.shutdown.cancelled() => Duration::ZERO,
            };
            self.peer.disconnect(linger);
            calls.close();
            let deadline = Instant::now() + FINISH;
            wind_up(deadline, calls.wait(), || calls.len(), &self.shutdown).await;
            let deadline = deadline.max(Instant::now() + LAST_WRITE);
            flush(&self.peer, deadline, broken.cancelled(), &self.shutdown).await;
        };
        // Both run in one task, so that whatever a burst of requests queued goes out in one write.
        tokio::select! {
            biased;
            () = reading => {}
            () = writing => {}
        }
    }

    async fn read(
        &self,
        frames: impl Stream<Item = Frame>,
        mut stack: impl FrameService,
        calls: &TaskTracker,
    ) {
        let mut frames = pin!(frames);
        let mut burst = 0;
        while let Some(frame) = frames.next().await {
            let size = frame.bytes().len();
            if readiness::poll_once(&mut stack).is_ready() {
                start(stack.call(frame), calls);
            } else {
                start(CodecLayer::new(self.peer.clone()).layer(Refusing).call(frame), calls);
            }
            burst += 1 + size / 1024;
            if burst >= BURST {
                burst = 0;
                yield_now().await;
            }
            self.peer.outbox().drained_to(HARD_LIMIT).await;
        }
    }
}

/// Polls a call once, and spawns it only if it is still pending. So ready replies keep their order
/// and cost no task, and calls join queues in the order in which they came.
fn start(mut call: impl Future<Output: Send> + Send + Unpin + 'static, calls: &TaskTracker) {
    if unconstrained(&mut call).now_or_never().is_none() {
        calls.spawn(call);
    }
}

/// Stands in, under a codec of its own, for a stack that cannot take a frame.
struct Refusing;

impl Service<Call> for Refusing {
    type Response = Reply;
    type Error = Error;
    type Future = future::Ready<Outcome>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Call) -> Self::Future {
        future::ready(Err(error::overloaded()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.peer.disconnect(self.linger);
        self.peer.outbox().abandon();
    }
}

/// Waits for `done` until `deadline`, and past that while `left` keeps falling. That way a long file
/// of requests that is piped in gets all its answers.
pub(crate) async fn wind_up(
    mut deadline: Instant,
    done: impl Future,
    left: impl Fn() -> usize,
    shutdown: &CancellationToken,
) {
    let mut done = pin!(done);
    loop {
        let before = left();
        let ended = timeout_at(deadline, &mut done).await.is_ok();
        if ended || left() >= before || shutdown.is_cancelled() {
            return;
        }
        deadline = Instant::now() + STALL;
    }
}

/// Closes the peer's outbox, and lets `writer` finish what is in it.
pub(crate) async fn flush(
    peer: &Peer,
    deadline: Instant,
    writer: impl Future,
    shutdown: &CancellationToken,
) {
    peer.outbox().close();
    wind_up(deadline, writer, || peer.outbox().unwritten(), shutdown).await;
}
