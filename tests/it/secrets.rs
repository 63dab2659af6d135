//! Planted keys appear nowhere.
