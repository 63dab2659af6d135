//! The official SDKs' WebSocket clients, and a reverse proxy.
