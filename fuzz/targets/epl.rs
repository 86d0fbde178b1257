#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    eventlets_epl::exercise::exercise(text);
});
