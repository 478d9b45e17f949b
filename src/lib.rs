//! A small, fast compiler back end for AMD GPUs.
