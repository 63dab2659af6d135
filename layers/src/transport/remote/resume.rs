//! Carries one connection over a succession of sockets, losing and repeating nothing.
//!
//! Each end counts the messages that it has received, and keeps those that it has sent until the
//! other acknowledges them. The bridge opens every socket with an `initialize` whose `_meta` holds a
//! [`Hello`]. The server's first message back is an [`Ack`], and both send again what the other
//! lacks. Acks also serve as pings; they are not counted, and never reach a stack or an editor.

use std::{collections::VecDeque, io};

use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};

use super::{Timing, socket::Socket};
use crate::{Frame, frames::Frames, outbox::Outbox};

/// The member of `initialize`'s `_meta` that holds the [`Hello`].
pub(super) const HELLO: &str = "acp-layers/resume";
pub(super) const ACK: &str = "_acp-layers/ack";
const ACK_START: &[u8] = br#"{"jsonrpc":"2.0","method":"_acp-layers/ack""#;

/// No more is taken from the outbox while this many bytes are unacknowledged.
const WINDOW: usize = 8 << 20;
/// An ack is sent after this many bytes, or else with the next ping.
const ACK_AFTER: usize = 32 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    /// A random name for the connection.
    pub stream: String,
    /// `None` until the server has acknowledged the stream. Only then may it start one, with this
    /// `initialize` as its first message.
    pub received: Option<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ack {
    pub received: u64,
    pub signal: Signal,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Signal {
    /// Nothing but the count.
    Count,
    /// Answer with an ack.
    Ping,
    /// The server has no such stream to resume.
    Unknown,
    /// The sender has no more messages.
    End,
}

impl Ack {
    pub fn parse(frame: &Frame) -> Option<Self> {
        #[derive(Deserialize)]
        struct Notification {
            params: Ack,
        }
        let frame = Some(frame.bytes()).filter(|frame| frame.starts_with(ACK_START))?;
        serde_json::from_slice(frame).ok().map(|ack: Notification| ack.params)
    }
}

/// One end's account of a connection.
#[derive(Default)]
pub(super) struct Ledger(Mutex<Account>);

#[derive(Default)]
struct Account {
    /// Lines sent and not yet acknowledged.
    kept: VecDeque<Bytes>,
    kept_bytes: usize,
    acknowledged: u64,
    received: u64,
}

impl Ledger {
    pub fn received(&self) -> u64 {
        self.0.lock().received
    }

    pub fn acknowledge(&self, count: u64) {
        let mut account = self.0.lock();
        while account.acknowledged < count
            && let Some(line) = account.kept.pop_front()
        {
            account.kept_bytes -= line.len();
            account.acknowledged += 1;
        }
    }

    pub fn ack(&self, signal: Signal) -> Bytes {
        let mut frames = Frames::default();
        frames.notify(ACK, Ack { received: self.received(), signal });
        frames.take().into()
    }

    /// The outbox's next batch, now kept. It never comes while the window is full.
    async fn take(&self, outbox: &Outbox) -> Option<Bytes> {
        if self.0.lock().kept_bytes >= WINDOW {
            std::future::pending::<()>().await;
        }
        let batch = Bytes::from(outbox.next_batch().await?);
        let mut account = self.0.lock();
        account.kept_bytes += batch.len();
        account
            .kept
            .extend(batch.split_inclusive(|byte| *byte == b'\n').map(|l| batch.slice_ref(l)));
        Some(batch)
    }

    /// Keeps what is sent while there is no socket. Ends when the outbox closes.
    pub async fn hoard(&self, outbox: &Outbox) {
        while self.take(outbox).await.is_some() {}
    }

    /// Moves messages over `socket` until it fails, or until it ends after the outbox has closed.
    /// The other end's `End` empties `inbound`.
    pub async fn relay(
        &self,
        Socket { mut frames, mut outlet }: Socket,
        outbox: &Outbox,
        inbound: &mut Option<mpsc::Sender<Frame>>,
        timing: Timing,
    ) -> io::Result<()> {
        let (ack_due, window_moved) = (Notify::new(), Notify::new());
        let reading = async {
            let mut unacknowledged = 0;
            while let Some(frame) = frames.next().await {
                if let Some(Ack { received, signal }) = Ack::parse(&frame) {
                    self.acknowledge(received);
                    window_moved.notify_one();
                    match signal {
                        Signal::Ping => ack_due.notify_one(),
                        Signal::End => *inbound = None,
                        Signal::Count | Signal::Unknown => {}
                    }
                } else if let Some(inbound) = inbound {
                    unacknowledged += frame.bytes().len();
                    _ = inbound.send(frame).await;
                    self.0.lock().received += 1;
                    if unacknowledged >= ACK_AFTER {
                        unacknowledged = 0;
                        ack_due.notify_one();
                    }
                }
            }
        };
        let writing = async {
            let again: Vec<u8> = self.0.lock().kept.make_contiguous().concat();
            outlet.send(again.into()).await?;
            let mut pings = timing.pings();
            loop {
                let lines = tokio::select! {
                    batch = self.take(outbox) => match batch {
                        Some(batch) => batch,
                        None => return outlet.send(self.ack(Signal::End)).await,
                    },
                    () = ack_due.notified() => self.ack(Signal::Count),
                    _ = pings.tick() => self.ack(Signal::Ping),
                    () = window_moved.notified() => continue,
                };
                outlet.send(lines).await?;
            }
        };
        let mut reading = std::pin::pin!(reading);
        tokio::select! {
            () = &mut reading => Err(io::ErrorKind::ConnectionAborted.into()),
            written = writing => {
                written?;
                reading.await;
                Ok(())
            }
        }
    }
}
