//! State that a module keeps privately on a process, session, conversation or turn.

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

/// A module's private state. It is made on first use, so that an unused feature costs nothing.
pub trait Part: Any + Default + Send + Sync {
    /// The owner that it lives and dies with: `Process`, `Session`, `Conversation` or `Turn`.
    type Scope;
}

/// One value of each [`Part`] of a scope. Asking it for a part of another scope does not compile.
pub struct Parts<Scope> {
    values: Mutex<Vec<Stored>>,
    scope: PhantomData<fn() -> Scope>,
}

/// A value with its type beside it, so that a search need not ask each value for that.
type Stored = (TypeId, Arc<dyn Any + Send + Sync>);

impl<Scope> Default for Parts<Scope> {
    fn default() -> Self {
        Self { values: Mutex::default(), scope: PhantomData }
    }
}

impl<Scope> Parts<Scope> {
    /// The value of this type, which is made now if nothing has used it yet.
    pub fn get<T: Part<Scope = Scope>>(&self) -> Arc<T> {
        if let Some(part) = self.existing() {
            return part;
        }
        // It is made outside the lock, so that its `Default` cannot deadlock. Another thread may
        // have added its own by then, and the first one counts.
        let fresh = Arc::new(T::default());
        let mut values = self.values.lock();
        if let Some(part) = find(&values) {
            return part;
        }
        values.push((TypeId::of::<T>(), fresh.clone()));
        fresh
    }

    /// The value of this type, if anything has used it.
    pub fn existing<T: Part<Scope = Scope>>(&self) -> Option<Arc<T>> {
        find(&self.values.lock())
    }

    /// Drops every value, and with it whatever it keeps running.
    pub fn clear(&self) {
        // The values are dropped after the lock is released, since a `Drop` may ask for a part.
        let values = std::mem::take(&mut *self.values.lock());
        drop(values);
    }
}

fn find<T: Part>(values: &[Stored]) -> Option<Arc<T>> {
    let (_, value) = values.iter().find(|(kind, _)| *kind == TypeId::of::<T>())?;
    value.clone().downcast().ok()
}
