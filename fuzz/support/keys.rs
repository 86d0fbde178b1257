//! The keys of the tests of private streams.

pub const FIXTURES: &str = "crates/private/fixtures/v1";

pub fn subscriber() -> eventlets_private::Subscriber {
    eventlets_private::Subscriber::open(&super::files::copy_of(FIXTURES).path().join("sub")).unwrap()
}
