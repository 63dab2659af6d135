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

/// How a bridge says which connection a new socket is to carry.
#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    /// The bridge names each connection at random.
    pub stream: String,
    /// This counts the messages that the bridge has received. It is `None` until the server has
    /// acknowledged the connection, and only while it is `None` may the server start a new one.
    pub received: Option<u64>,
}

/// How either end confirms the number of messages that it has received.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ack {
    pub received: u64,
    pub signal: Signal,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Signal {
    /// The ack says nothing but its count.
    Count,
    /// The other end is to answer with an ack.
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
        if !frame.bytes().starts_with(ACK_START) {
            return None;
        }
        serde_json::from_slice(frame.bytes()).ok().map(|ack: Notification| ack.params)
    }
}

/// One end's account of a connection.
#[derive(Default)]
pub(super) struct Ledger(Mutex<Account>);

#[derive(Default)]
struct Account {
    /// These lines have been sent and not yet acknowledged, oldest first.
    kept: VecDeque<Bytes>,
    kept_bytes: usize,
    /// The other end has confirmed this many of our messages.
    acknowledged: u64,
    /// This many of its messages have come here.
    received: u64,
}

impl Ledger {
    pub fn received(&self) -> u64 {
        self.0.lock().received
    }

    /// Forgets the kept lines that are among the first `count` messages sent.
    pub fn acknowledge(&self, count: u64) {
        let mut account = self.0.lock();
        while account.acknowledged < count
            && let Some(line) = account.kept.pop_front()
        {
            account.kept_bytes -= line.len();
            account.acknowledged += 1;
        }
    }

    /// Writes an ack of all that has been received, as a line.
    pub fn ack(&self, signal: Signal) -> Bytes {
        let mut frames = Frames::default();
        frames.notify(ACK, Ack { received: self.received(), signal });
        frames.take().into()
    }

    /// Takes the outbox's next batch and keeps a copy. It never completes while the window is full.
    async fn next_batch(&self, outbox: &Outbox) -> Option<Bytes> {
        if self.0.lock().kept_bytes >= WINDOW {
            std::future::pending::<()>().await;
        }
        let batch = Bytes::from(outbox.next_batch().await?);
        let mut account = self.0.lock();
        account.kept_bytes += batch.len();
        let lines = batch.split_inclusive(|byte| *byte == b'\n');
        account.kept.extend(lines.map(|line| batch.slice_ref(line)));
        Some(batch)
    }

    /// Keeps what is sent while there is no socket. It ends when the outbox closes.
    pub async fn keep_while_disconnected(&self, outbox: &Outbox) {
        while self.next_batch(outbox).await.is_some() {}
    }

    /// Moves messages over `socket` until it fails, or until it ends after the outbox has closed.
    /// The other end's `End` empties `inbound`.
    pub async fn relay(
        &self,
        Socket { mut frames, mut writer }: Socket,
        outbox: &Outbox,
        inbound: &mut Option<mpsc::Sender<Frame>>,
        timing: Timing,
    ) -> io::Result<()> {
        let ack_due = Notify::new();
        let window_moved = Notify::new();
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
            writer.send(again.into()).await?;
            let mut pings = timing.ping_timer();
            loop {
                let lines = tokio::select! {
                    batch = self.next_batch(outbox) => match batch {
                        Some(batch) => batch,
                        None => return writer.send(self.ack(Signal::End)).await,
                    },
                    () = ack_due.notified() => self.ack(Signal::Count),
                    _ = pings.tick() => self.ack(Signal::Ping),
                    () = window_moved.notified() => continue,
                };
                writer.send(lines).await?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_are_kept_until_they_are_acknowledged() {
        let ledger = Ledger::default();
        let outbox = Outbox::default();
        outbox.push(|frames| frames.extend(b"1\n2\n3\n"));
        outbox.close();
        ledger.keep_while_disconnected(&outbox).await;
        for (count, expected) in [(0, "1\n2\n3\n"), (2, "3\n"), (1, "3\n"), (9, "")] {
            ledger.acknowledge(count);
            let mut account = ledger.0.lock();
            assert_eq!(account.kept.make_contiguous().concat(), expected.as_bytes());
            assert_eq!(account.kept_bytes, expected.len());
        }
    }

    #[test]
    fn an_ack_is_told_from_other_messages() {
        let ack = Ack::parse(&Frame::Message(Ledger::default().ack(Signal::Ping)));
        assert!(ack.is_some_and(|ack| ack.received == 0 && ack.signal == Signal::Ping));
        let other = br#"{"jsonrpc":"2.0","method":"x","params":{"received":0,"signal":"ping"}}"#;
        assert!(Ack::parse(&Frame::Message(Bytes::from_static(other))).is_none());
    }
}
