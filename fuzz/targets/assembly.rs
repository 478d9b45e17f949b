#![no_main]

libfuzzer_sys::fuzz_target!(|source: &str| {
    let _ = wavelift_mc::assemble(source, Some(wavelift_fuzz::target_for(source.as_bytes())));
    let _ = wavelift_mc::assemble(source, None);
});
