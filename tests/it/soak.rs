//! A long run with faults, over which resources stay flat.
