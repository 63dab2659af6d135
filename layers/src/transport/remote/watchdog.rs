//! Fails a socket whose other end has stopped reading, or has gone silent.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Sleep, sleep},
};

pub(super) struct Watchdog<T> {
    io: T,
    limit: Duration,
    /// This timer runs from the last sign of life, if the other end is bound to give any.
    silence: Option<Pin<Box<Sleep>>>,
    /// This timer runs while a write is blocked.
    stall: Option<Pin<Box<Sleep>>>,
}

impl<T> Watchdog<T> {
    /// Fails a write that has been blocked for `limit`.
    pub fn new(io: T, limit: Duration) -> Self {
        Self { io, limit, silence: None, stall: None }
    }

    /// Also fails a read after that much silence. It suits an end that pings or answers pings.
    pub fn expecting_pings(self) -> Self {
        Self { silence: Some(Box::pin(sleep(self.limit))), ..self }
    }

    fn note_sign_of_life(&mut self) {
        if let Some(silence) = &mut self.silence {
            silence.as_mut().reset(Instant::now() + self.limit);
        }
    }

    fn watch_write<R>(
        &mut self,
        context: &mut Context<'_>,
        write: Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        if write.is_pending() {
            let stall = self.stall.get_or_insert_with(|| Box::pin(sleep(self.limit)));
            ready!(stall.as_mut().poll(context));
            return Poll::Ready(Err(timed_out("the other end stopped reading")));
        }
        // A slow reader is alive, though our ping is far back in its queue.
        if self.stall.take().is_some() {
            self.note_sign_of_life();
        }
        write
    }
}

fn timed_out(why: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, why)
}

impl<T: AsyncRead + Unpin> AsyncRead for Watchdog<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.io).poll_read(context, buffer);
        if read.is_ready() {
            self.note_sign_of_life();
        } else if let Some(silence) = &mut self.silence {
            ready!(silence.as_mut().poll(context));
            return Poll::Ready(Err(timed_out("the other end went silent")));
        }
        read
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watchdog<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.io).poll_write(context, bytes);
        self.watch_write(context, write)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flush = Pin::new(&mut self.io).poll_flush(context);
        self.watch_write(context, flush)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shutdown = Pin::new(&mut self.io).poll_shutdown(context);
        self.watch_write(context, shutdown)
    }
}
