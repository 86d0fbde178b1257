//! The log and the checkpoints of an Eventlets server.
