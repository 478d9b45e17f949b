//! The settings of a compiler, and what a result tells a shader's host, through the functions that C calls.

// The library is built only for C, so Rust cannot link to it.
#[path = "../src/lib.rs"]
mod api;

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use api::*;

const CONSTANTS: &[u8] = include_bytes!("../../tests/shaders/constants.spv");
const ROBUST: &[u8] = include_bytes!("../../tests/shaders/robust.spv");
const SAXPY: &[u8] = include_bytes!("../../examples/saxpy.wir");

/// A copy of what a result holds.
struct Object {
    bytes: Vec<u8>,
    group_size: [u32; 3],
    arguments: Vec<String>,
    constants: Vec<String>,
}

fn compile(compiler: &mut WaveliftCompiler, source: &[u8]) -> Result<Object, String> {
    let language = if source == SAXPY { c"wir" } else { c"spv" };
    // SAFETY: each text and list is the result's own, and is copied before the result is freed.
    unsafe {
        let text = |text: *const c_char| CStr::from_ptr(text).to_str().unwrap().to_owned();
        let argument = |it: &WaveliftArgument| {
            let place = format!("{} at {}+{}", text(it.name), it.offset, it.size);
            match (it.is_buffer, it.is_buffer_size) {
                (false, false) => place,
                (true, false) => format!("{place} is {}.{}", it.set, it.binding),
                _ => format!("{place} is the size of {}.{}", it.set, it.binding),
            }
        };
        let constant =
            |it: &WaveliftConstant| format!("{} {}: {} = {}", it.id, text(it.name), text(it.type_name), text(it.value));
        let result =
            wavelift_compile(compiler, source.as_ptr().cast(), source.len(), language.as_ptr(), c"gfx1100".as_ptr());
        let mut size = 0;
        let bytes = wavelift_result_bytes(&*result, &mut size);
        let object = wavelift_result_kernel(&*result, 0).as_ref().map(|kernel| Object {
            bytes: slice::from_raw_parts(bytes, size).to_vec(),
            group_size: kernel.group_size,
            arguments: slice::from_raw_parts(kernel.arguments, kernel.argument_count).iter().map(argument).collect(),
            constants: slice::from_raw_parts(kernel.constants, kernel.constant_count).iter().map(constant).collect(),
        });
        let object = object.ok_or_else(|| text(wavelift_result_error(&*result)));
        wavelift_result_free(result);
        object
    }
}

fn with_compiler(test: impl FnOnce(&mut WaveliftCompiler)) {
    let compiler = wavelift_compiler_new();
    // SAFETY: the compiler is new, and is not used after it is freed.
    unsafe {
        test(&mut *compiler);
        wavelift_compiler_free(compiler);
    }
}

fn set(compiler: &mut WaveliftCompiler, key: &CStr, value: Option<&CStr>) {
    // SAFETY: each text is null or ends in a zero byte.
    unsafe { wavelift_compiler_set_constant(compiler, key.as_ptr(), value.map_or(ptr::null(), CStr::as_ptr)) }
}

#[test]
fn constants_are_set_until_they_are_cleared() {
    with_compiler(|compiler| {
        set(compiler, c"0", Some(c"8"));
        set(compiler, c"gain", Some(c"0.25"));
        let Object { group_size, constants, .. } = compile(compiler, CONSTANTS).unwrap();
        assert_eq!(group_size, [8, 1, 1]);
        for constant in ["0 LANES: u32 = 8", "1 bias: i32 = -3", "2 gain: f32 = 0.25"] {
            assert!(constants.iter().any(|it| it == constant), "{constants:?}");
        }
        set(compiler, c"gain", None);
        assert!(compile(compiler, CONSTANTS).is_err_and(|error| error.contains("the constant 0 has two defaults")));
    });
}

#[test]
fn arguments_tell_their_bindings() {
    with_compiler(|compiler| {
        set(compiler, c"LANES", Some(c"4"));
        let expected = ["Results at 0+8 is 2.5", "Pushed at 16+4", "Results.size at 20+4 is the size of 2.5"];
        assert_eq!(compile(compiler, CONSTANTS).unwrap().arguments, expected);
    });
}

#[test]
fn robust_buffer_access_is_on_unless_it_is_turned_off() {
    let expected = |is_on| {
        let mut compiler = wavelift::Compiler::new(wavelift::Target::parse("gfx1100").unwrap());
        compiler.options.robust_buffer_access = is_on;
        compiler.compile_source(ROBUST, wavelift::Language::Spirv).unwrap().bytes
    };
    assert_ne!(expected(true), expected(false));
    with_compiler(|compiler| {
        assert_eq!(compile(compiler, ROBUST).unwrap().bytes, expected(true));
        for is_on in [false, true] {
            // SAFETY: no other thread has the compiler.
            unsafe { wavelift_compiler_set_robust_buffer_access(compiler, is_on) };
            assert_eq!(compile(compiler, ROBUST).unwrap().bytes, expected(is_on));
        }
    });
}

#[test]
fn debug_info_names_the_source() {
    with_compiler(|compiler| {
        for is_on in [true, false] {
            // SAFETY: the path ends in a zero byte.
            unsafe { wavelift_compiler_debug_info(compiler, is_on, c"given.wir".as_ptr()) };
            let bytes = compile(compiler, SAXPY).unwrap().bytes;
            let has = |text: &str| bytes.windows(text.len()).any(|it| it == text.as_bytes());
            assert_eq!([has(".debug_line"), has("given.wir")], [is_on; 2]);
        }
    });
}
