//! A connection's one queue of outgoing messages, counted in bytes.
//!
//! Pushing never waits, so a response or a `Drop` can always get its message in. Those who produce
//! without end wait for room instead.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::frames::Frames;

/// Streaming producers wait above this many unwritten bytes.
pub(crate) const SOFT_LIMIT: usize = 1 << 20;
/// Reading pauses above this many. It is far from the soft limit so that a cancel is still read.
pub(crate) const HARD_LIMIT: usize = 32 << 20;
/// A backlog is kept in batches of about this size, so that each is freed once it is written.
const BATCH: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    /// This wakes the writer when a message is queued.
    filled: Notify,
    /// This wakes those who wait for room when bytes have been written.
    drained: Notify,
}

#[derive(Default)]
struct Queue {
    /// These batches are full and wait for the writer, oldest first.
    full: VecDeque<Vec<u8>>,
    /// This is the sum of their lengths.
    full_bytes: usize,
    /// New messages go into this batch.
    frames: Frames,
    /// This many bytes are left of the batch that the writer holds.
    writing: usize,
    closed: bool,
}

impl Queue {
    fn unwritten(&self) -> usize {
        self.writing + self.full_bytes + self.frames.len()
    }

    fn add(&mut self, write: impl FnOnce(&mut Frames)) {
        if self.frames.len() >= BATCH {
            let mut batch = self.frames.take();
            batch.shrink_to_fit();
            self.full_bytes += batch.len();
            self.full.push_back(batch);
        }
        write(&mut self.frames);
    }

    fn take(&mut self) -> Vec<u8> {
        let Some(oldest) = self.full.pop_front() else { return self.frames.take() };
        self.full_bytes -= oldest.len();
        oldest
    }
}

impl Outbox {
    /// Queues what `write` adds as one unit. It does nothing once the outbox is closed.
    pub fn push(&self, write: impl FnOnce(&mut Frames)) {
        let mut queue = self.queue.lock();
        if queue.closed {
            return;
        }
        let was_empty = queue.frames.is_empty();
        queue.add(write);
        drop(queue);
        if was_empty {
            self.filled.notify_one();
        }
    }

    /// Says that part of the batch has been written.
    pub fn wrote(&self, count: usize) {
        let mut queue = self.queue.lock();
        queue.writing = queue.writing.saturating_sub(count);
        self.drained.notify_waiters();
    }

    pub fn unwritten(&self) -> usize {
        self.queue.lock().unwritten()
    }

    /// Whether at most `limit` bytes are unwritten, or the outbox is closed.
    pub fn is_drained_to(&self, limit: usize) -> bool {
        let queue = self.queue.lock();
        queue.closed || queue.unwritten() <= limit
    }

    pub async fn drained_to(&self, limit: usize) {
        while !self.is_drained_to(limit) {
            let drained = self.drained.notified();
            if !self.is_drained_to(limit) {
                drained.await;
            }
        }
    }

    /// Gives the oldest batch as whole lines, or `None` once the outbox is closed and empty. Calling
    /// it says that the batch before has been written.
    pub async fn next_batch(&self) -> Option<Vec<u8>> {
        loop {
            {
                let mut queue = self.queue.lock();
                if queue.writing > 0 {
                    self.drained.notify_waiters();
                }
                let batch = queue.take();
                queue.writing = batch.len();
                if !batch.is_empty() {
                    return Some(batch);
                }
                if queue.closed {
                    return None;
                }
            }
            self.filled.notified().await;
            // Tasks that are ready to add more go first, so that a burst becomes one write.
            tokio::task::yield_now().await;
        }
    }

    /// Takes no more messages. The writer still gets those that are queued.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.filled.notify_one();
        self.drained.notify_waiters();
    }

    /// Closes, and frees what nobody will write.
    pub fn abandon(&self) {
        *self.queue.lock() = Queue { closed: true, ..Queue::default() };
        self.close();
    }
}
