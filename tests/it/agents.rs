//! Named agents and personas.
