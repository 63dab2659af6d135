//! The editor's files, terminals and forms, as the tools' port.

use std::sync::Arc;

use layers::Link;

use crate::tools::Editor;

/// The driver's `clientCapabilities` are `link.peer().get::<initialize::Capabilities>()`.
pub fn new(link: Link) -> Arc<dyn Editor> {
    Arc::new(Remote(link))
}

struct Remote(Link);

impl Editor for Remote {}
