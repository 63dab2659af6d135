//! State that a module keeps on a process, session or turn without the owner knowing its type.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

/// One value per type, made on first use, so that an unused feature costs nothing.
#[derive(Default)]
pub struct Parts(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Parts {
    /// The value of this type. Its `Default` must be quick and must not reach back here.
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut parts = self.0.lock();
        find(&parts).unwrap_or_else(|| {
            let part = Arc::new(T::default());
            parts.push(part.clone());
            part
        })
    }

    /// The value of this type, if anything has used it.
    pub fn existing<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        find(&self.0.lock())
    }

    /// Drops every value, and with it whatever it keeps running.
    pub fn clear(&self) {
        let parts = std::mem::take(&mut *self.0.lock());
        drop(parts);
    }
}

fn find<T: Any + Send + Sync>(parts: &[Arc<dyn Any + Send + Sync>]) -> Option<Arc<T>> {
    parts.iter().find(|part| part.is::<T>())?.clone().downcast().ok()
}
