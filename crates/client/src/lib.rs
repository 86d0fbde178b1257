//! The commands that talk to an Eventlets server.
