//! The protocol, over every transport.
