//! Services, database tables and webhooks for Eventlets.
