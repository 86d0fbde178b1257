//! The HTTP server of Eventlets.
