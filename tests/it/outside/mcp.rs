//! The official MCP servers.
