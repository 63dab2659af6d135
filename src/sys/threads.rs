//! Spreads work on many files over the processor's cores.

use std::sync::LazyLock;

use parking_lot::Mutex;

/// A thread is worth starting for this many items.
const ITEMS_FOR_A_THREAD: usize = 4;
const MAX_THREADS: usize = 12;

/// How many threads can work on files at once. Asking the system takes several reads of files.
pub fn available() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    CORES.min(MAX_THREADS)
}

/// Gives the results of `work` on each item, in no particular order.
pub fn map_in_parallel<Item, Output: Send>(
    items: impl ExactSizeIterator<Item = Item> + Send,
    work: impl Fn(Item) -> Output + Sync,
) -> Vec<Output> {
    let threads = available().min(items.len() / ITEMS_FOR_A_THREAD);
    let queue = Mutex::new(items);
    let next = || queue.lock().next();
    let drain = || std::iter::from_fn(next).map(&work).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut outputs = drain();
        for other in others {
            outputs.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outputs
    })
}
