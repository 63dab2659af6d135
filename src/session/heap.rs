//! Gives memory that a conversation has freed back to the operating system.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// This leaves time for the tasks that still hold the memory to end.
const DELAY: Duration = Duration::from_millis(100);

/// Shrinks the heap shortly, in the background. Calls that come before then share the work.
pub(super) fn shrink_soon() {
    static IS_QUEUED: AtomicBool = AtomicBool::new(false);
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    if !IS_QUEUED.swap(true, Ordering::AcqRel) {
        runtime.spawn(async {
            tokio::time::sleep(DELAY).await;
            IS_QUEUED.store(false, Ordering::Release);
            crate::sys::blocking(shrink).await;
        });
    }
}

/// glibc keeps freed pages for itself unless they are at the very end of a heap.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn shrink() {
    // SAFETY: This is the signature in `malloc.h`. The function takes no pointer, and any thread
    // may call it at any time.
    #[allow(unsafe_code)]
    unsafe extern "C" {
        safe fn malloc_trim(padding: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

/// Other allocators give freed pages back by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn shrink() {}

/// Left alone, glibc raises these thresholds with each large buffer that is freed. Each thread then
/// keeps tens of megabytes that `shrink` cannot reach.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn fix_thresholds() {
    use std::ffi::c_int;
    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;
    // SAFETY: This is the signature in `malloc.h`. The function takes no pointer.
    #[allow(unsafe_code)]
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn fix_thresholds() {}
