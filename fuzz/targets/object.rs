#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(image) = wavelift_mc::object::Image::read(file) {
        let _ = (image.assembly().to_string(), image.load(1 << 32));
    }
});
