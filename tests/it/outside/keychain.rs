//! A real Secret Service.
