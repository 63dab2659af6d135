//! The engine: turns, cancels, the run lock and shutdown.
