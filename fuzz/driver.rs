//! Hands a target to libFuzzer.
#![allow(unsafe_code, reason = "libFuzzer is C++")]

use std::ffi::{CString, c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;

use crate::mutate::Mutator;
use crate::targets::Target;

#[link(name = "fuzzer", kind = "static")]
#[link(name = "stdc++")]
unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *mut *mut c_char,
        run: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
    fn LLVMFuzzerMutate(data: *mut u8, size: usize, capacity: usize) -> usize;
}

static CHOSEN: OnceLock<(&Target, Mutator)> = OnceLock::new();

pub fn fuzz(target: &'static Target) {
    let seeds = (target.seeds)();
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        for (index, seed) in seeds.iter().enumerate() {
            std::fs::write(Path::new(&corpus).join(format!("seed-{index}")), seed).unwrap();
        }
    }
    CHOSEN.get_or_init(|| (target, Mutator::new(&seeds)));

    // A panic is a finding even on a thread whose end is handled.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));

    let mut arguments = Vec::from_iter(std::env::args().map(|it| CString::new(it).unwrap().into_raw()));
    let mut count = arguments.len() as c_int;
    arguments.push(std::ptr::null_mut());
    // SAFETY: these are as the arguments of a `main` in C, and outlive the call.
    std::process::exit(unsafe { LLVMFuzzerRunDriver(&mut count, &mut arguments.as_mut_ptr(), run) });
}

unsafe extern "C" fn run(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes a buffer of that size, even for an empty input.
    (CHOSEN.wait().0.run)(unsafe { std::slice::from_raw_parts(data, size) });
    0
}

#[unsafe(export_name = "LLVMFuzzerCustomMutator")]
unsafe extern "C" fn mutate(data: *mut u8, size: usize, capacity: usize, seed: u32) -> usize {
    // SAFETY: libFuzzer lends a buffer of that capacity, of which `size` bytes are the input.
    let input = unsafe { std::slice::from_raw_parts(data, size) };
    match CHOSEN.wait().1.mutate(input, seed).filter(|text| (1..=capacity).contains(&text.len())) {
        Some(text) => {
            // SAFETY: it fits.
            unsafe { data.copy_from(text.as_ptr(), text.len()) };
            text.len()
        }
        // SAFETY: these are its own arguments.
        None => unsafe { LLVMFuzzerMutate(data, size, capacity) },
    }
}
