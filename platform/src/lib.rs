//! Everything in tribe that knows an operating system.
