//! Real ACP clients: the TypeScript SDK and acpx.
