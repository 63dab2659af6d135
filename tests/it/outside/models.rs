//! Real model servers: llama.cpp and Ollama.
