//! The stack that each request goes through, and the handler of each method.

use layers::schema::method;
use layers::{FrameService, Peer, Router};
use tower::layer::layer_fn;

use super::agent::Agent;
use super::resolve::Resolve;
use super::{auth, closing, initialize, listing, opening, options, prompt, steering, titles};

impl Agent {
    /// Builds the stack of one connection, whatever its transport. The standard layers and the
    /// reasons for their order are in `layers/src/standard.rs`.
    pub fn stack(&self, peer: Peer) -> impl FrameService + use<> {
        let agent = self.clone();
        // Only a prompt's words tell whether it is a run, so they are read above the run lock.
        let resolve = layer_fn(move |inner| Resolve { inner, agent: agent.clone() });
        self.layers.build_with(peer, resolve, self.router())
    }

    fn router(&self) -> Router<Self> {
        Router::new(self.clone())
            .sync(method::INITIALIZE, initialize::initialize)
            .route("authenticate", auth::authenticate)
            .route("logout", auth::logout)
            .route(method::AUTH_STATUS, auth::status)
            .route(method::NEW_SESSION, opening::new)
            .route(method::LOAD, opening::load)
            .route(method::RESUME, opening::resume)
            .route(method::FORK, opening::fork)
            .route("session/list", listing::list)
            .route(method::CLOSE, closing::close)
            .route(method::DELETE, closing::delete)
            .route(method::SET_TITLE, titles::set_title)
            .sync(method::SET_MODE, options::set_mode)
            .route(method::SET_CONFIG_OPTION, options::set_option)
            .prompt(prompt::run_turn)
            .sync(steering::METHOD, steering::steer)
    }
}
