//! The durable driver of the Eventlets engine.
