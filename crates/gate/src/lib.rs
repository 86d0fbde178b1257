//! Listening, TLS and access control for an Eventlets server.
