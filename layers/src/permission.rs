//! Gives each turn the means to ask the user, with one timeout and one end for all its dialogs.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::Either;
use tower::{Layer, Service};

use crate::{Call, CallService, Error, Permissions, Reply, call::PassedOrWrapped};

/// How long a dialog or a form of a turn may stay open. The default is ten minutes.
///
/// A layer leaves it in a prompt's extensions for [`PermissionGateLayer::default`] to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DialogTimeout(pub Duration);

impl Default for DialogTimeout {
    fn default() -> Self {
        Self(Duration::from_secs(600))
    }
}

/// Applies [`PermissionGate`]. The default layer obeys each prompt's [`DialogTimeout`].
#[derive(Clone)]
pub struct PermissionGateLayer {
    timeout: Arc<dyn Fn(&Call) -> Duration + Send + Sync>,
}

impl PermissionGateLayer {
    /// Makes a layer that asks `timeout`, for each prompt, how long a dialog may stay open.
    pub fn new(timeout: impl Fn(&Call) -> Duration + Send + Sync + 'static) -> Self {
        Self { timeout: Arc::new(timeout) }
    }
}

impl Default for PermissionGateLayer {
    fn default() -> Self {
        Self::new(|call| call.extensions.get::<DialogTimeout>().copied().unwrap_or_default().0)
    }
}

impl fmt::Debug for PermissionGateLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("PermissionGateLayer").finish_non_exhaustive()
    }
}

impl<S> Layer<S> for PermissionGateLayer {
    type Service = PermissionGate<S>;

    fn layer(&self, inner: S) -> PermissionGate<S> {
        PermissionGate { inner, settings: self.clone() }
    }
}

/// Leaves [`Permissions`] in each prompt's extensions, and withdraws its dialogs when the turn ends.
///
/// Below [`RunLock`](crate::RunLock), a run whose dialog has lost its client lends out the lock.
#[derive(Clone, Debug)]
pub struct PermissionGate<S> {
    inner: S,
    settings: PermissionGateLayer,
}

impl<S: CallService> Service<Call> for PermissionGate<S> {
    type Response = Reply;
    type Error = Error;
    type Future = PassedOrWrapped<S>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut call: Call) -> Self::Future {
        let Some(link) = call.turn_link() else {
            return Either::Left(self.inner.call(call));
        };
        let token = call.token.child_token();
        let withdraw_dialogs = token.clone().drop_guard();
        let timeout = (self.settings.timeout)(&call);
        let run_permit = call.extensions.get().cloned();
        call.extensions.insert(Permissions::new(link, token, timeout).lending(run_permit));
        let future = self.inner.call(call);
        Either::Right(Box::pin(async move {
            let _withdraw_dialogs = withdraw_dialogs;
            future.await
        }))
    }
}
