//! The Agent Client Protocol: the stacks, the handlers, and the engine's ports.
