//! Spreads work on many files over the processor's cores.

use parking_lot::Mutex;

/// Fewer items than this are not worth a thread.
const FEW: usize = 8;
const MAX_THREADS: usize = 8;

/// Gives the results of `work` on each item, in no particular order.
pub fn map_in_parallel<Item, Output: Send>(
    items: impl ExactSizeIterator<Item = Item> + Send,
    work: impl Fn(Item) -> Output + Sync,
) -> Vec<Output> {
    if items.len() < FEW {
        return items.map(work).collect();
    }
    let queue = Mutex::new(items);
    let next = || queue.lock().next();
    let drain = || std::iter::from_fn(next).map(&work).collect::<Vec<_>>();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut outputs = drain();
        for other in others {
            outputs.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outputs
    })
}
