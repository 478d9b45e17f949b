//! The C API: source text in memory to a code object in memory. No panic crosses it.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use wavelift::{Compiled, Compiler, Error, ErrorKind, Language, Library, Target};

/// A compiler and the memory that it reuses. One thread may use it at a time.
pub struct WaveliftCompiler(Compiler);

/// A code object, or the reason why there is none. It does not depend on its compiler.
pub struct WaveliftResult(Result<Output, Failure>);

/// How a compilation ended. Another compiler may succeed after any failure but `WAVELIFT_STATUS_INVALID`.
/// Later releases may add kinds of failure.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum WaveliftStatus {
    Success,
    /// The input, or the call, is malformed.
    Invalid,
    /// The input needs something that Wavelift or the target lacks.
    Unsupported,
    /// The input is over a limit of Wavelift or of the target.
    Limit,
    /// A fault in Wavelift itself.
    Internal,
}

struct Failure(WaveliftStatus, CString);

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let status = match error.kind() {
            ErrorKind::Invalid => WaveliftStatus::Invalid,
            ErrorKind::Unsupported => WaveliftStatus::Unsupported,
            ErrorKind::Limit => WaveliftStatus::Limit,
            _ => WaveliftStatus::Internal,
        };
        Failure(status, c_string(&error.to_string()))
    }
}

struct Output {
    compiled: Compiled,
    kernels: Vec<WaveliftKernel>,
    /// What `kernels` points to.
    _texts: Vec<CString>,
    _arguments: Vec<Vec<WaveliftArgument>>,
    _constants: Vec<Vec<WaveliftConstant>>,
}

/// An argument that the caller gives to a kernel.
#[repr(C)]
pub struct WaveliftArgument {
    /// Empty if it has none.
    pub name: *const c_char,
    /// Where its bytes are in the kernarg segment.
    pub offset: u32,
    pub size: u32,
    /// It points to the buffer that a shader has at `set` and `binding`.
    pub is_buffer: bool,
    /// It is the size in bytes of that buffer.
    pub is_buffer_size: bool,
    pub set: u32,
    pub binding: u32,
}

/// A specialisation constant of SPIR-V or an override of WGSL, with the value that the code has built in.
#[repr(C)]
pub struct WaveliftConstant {
    /// -1 if it has none.
    pub id: i64,
    /// Empty if it has none.
    pub name: *const c_char,
    /// Such as "bool", "u32" or "f16".
    pub type_name: *const c_char,
    /// Such as "true", "64" or "1.5".
    pub value: *const c_char,
}

/// What a kernel takes. Sizes are in bytes.
#[repr(C)]
pub struct WaveliftKernel {
    pub name: *const c_char,
    pub kernarg_size: u32,
    pub lds_size: u32,
    pub scratch_size: u32,
    pub sgprs: u32,
    pub vgprs: u32,
    /// Waves for each SIMD.
    pub occupancy: u32,
    /// The only size of work-group that it may be launched with, or else zeros.
    pub group_size: [u32; 3],
    pub arguments: *const WaveliftArgument,
    pub argument_count: usize,
    pub constants: *const WaveliftConstant,
    pub constant_count: usize,
    /// Recursion or `alloca` may take more than `scratch_size`, so the launch must add to it.
    pub has_dynamic_stack: bool,
}

/// Makes a compiler. Free it with `wavelift_compiler_free`.
#[unsafe(no_mangle)]
pub extern "C" fn wavelift_compiler_new() -> *mut WaveliftCompiler {
    Box::into_raw(Box::new(WaveliftCompiler(Compiler::default())))
}

/// Frees a compiler.
///
/// # Safety
///
/// `compiler` is null, or came from `wavelift_compiler_new` and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compiler_free(compiler: *mut WaveliftCompiler) {
    if !compiler.is_null() {
        // SAFETY: the caller gives up a box of ours.
        drop(unsafe { Box::from_raw(compiler) });
    }
}

/// Limits later compilations to the kernels so named, one for each call. A null `name` brings back all kernels.
///
/// # Safety
///
/// `compiler` came from `wavelift_compiler_new`, and no other thread is using it. `name` is null or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compiler_select_kernel(compiler: &mut WaveliftCompiler, name: *const c_char) {
    let kernels = &mut compiler.0.options.kernels;
    if name.is_null() {
        kernels.clear();
    } else {
        // SAFETY: the caller vouches for the name.
        kernels.push(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
    }
}

/// Sets whether later compilations keep source lines in the object, as `-g` does. They fail as unsupported unless the
/// library was built with the feature `debug-info`. `path` is the name for a source that names no file itself, or null.
///
/// # Safety
///
/// `compiler` came from `wavelift_compiler_new`, and no other thread is using it. `path` is null or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compiler_debug_info(
    compiler: &mut WaveliftCompiler,
    is_on: bool,
    path: *const c_char,
) {
    // SAFETY: the caller vouches for the path.
    let path = if path.is_null() { c"" } else { unsafe { CStr::from_ptr(path) } };
    (compiler.0.options.debug_info, compiler.0.options.source_path) = (is_on, path.to_string_lossy().into_owned());
}

/// Sets a shader's constant for later compilations. `key` is its id or its name, and `value` is such as "true", "64" or
/// "1.5". If either is null, all constants have their defaults again.
///
/// # Safety
///
/// `compiler` came from `wavelift_compiler_new`, and no other thread is using it. Each text is null or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compiler_set_constant(
    compiler: &mut WaveliftCompiler,
    key: *const c_char,
    value: *const c_char,
) {
    if key.is_null() || value.is_null() {
        compiler.0.options.constants.clear();
    } else {
        // SAFETY: the caller vouches for both.
        let [key, value] = [key, value].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        compiler.0.options.set(key, value);
    }
}

/// Turns SPIR-V's robust buffer access on, which is the default, or off, for later compilations.
///
/// # Safety
///
/// `compiler` came from `wavelift_compiler_new`, and no other thread is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compiler_set_robust_buffer_access(compiler: &mut WaveliftCompiler, is_on: bool) {
    compiler.0.options.robust_buffer_access = is_on;
}

/// Reads `size` bytes of source as a library, with which later compilations are linked. `language` is as for
/// `wavelift_compile`, and `name` is what messages call it. The bytes are not needed afterwards.
///
/// Returns null, or else a result that says why the library was not added. Free that with `wavelift_result_free`.
///
/// # Safety
///
/// Each pointer is null or valid: the two names end in a zero byte, and no other thread is using `compiler`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compiler_link(
    compiler: *mut WaveliftCompiler,
    source: *const c_char,
    size: usize,
    language: *const c_char,
    name: *const c_char,
) -> *mut WaveliftResult {
    let add = |compiler: &mut Compiler, source: &[u8], language, name: Option<&str>| {
        compiler.options.libraries.push(Library::read(name.unwrap_or("a library"), source, language)?);
        Ok(())
    };
    // SAFETY: the caller vouches for each pointer that is not null.
    let failure = unsafe { with_source(compiler, source, size, [language, name], add) }.err();
    failure.map_or(ptr::null_mut(), |failure| Box::into_raw(Box::new(WaveliftResult(Err(failure)))))
}

/// Compiles `size` bytes of source. Never returns null; free the result with `wavelift_result_free`.
///
/// `language` is a file extension: "wir", "ll" or "bc", or in builds with those features "wgsl" or "spv". `target` is such
/// as "gfx1100", or null for the one that the source names.
///
/// # Safety
///
/// Each pointer is null or valid: the two names end in a zero byte, and no other thread is using `compiler`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_compile(
    compiler: *mut WaveliftCompiler,
    source: *const c_char,
    size: usize,
    language: *const c_char,
    target: *const c_char,
) -> *mut WaveliftResult {
    // SAFETY: the caller vouches for each pointer that is not null.
    Box::into_raw(Box::new(WaveliftResult(unsafe { with_source(compiler, source, size, [language, target], compile) })))
}

/// Checks the arguments of a call that reads source, and catches any panic of its `work`. The second name is optional.
///
/// # Safety
///
/// As for `wavelift_compile`.
unsafe fn with_source<T>(
    compiler: *mut WaveliftCompiler,
    source: *const c_char,
    size: usize,
    names: [*const c_char; 2],
    work: impl FnOnce(&mut Compiler, &[u8], Language, Option<&str>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    // SAFETY: the caller vouches for each pointer that is not null.
    let (compiler, source, [language, other]) = unsafe {
        let name = |text: *const c_char| (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy());
        let source = (!source.is_null()).then(|| std::slice::from_raw_parts(source.cast::<u8>(), size));
        (compiler.as_mut(), source, names.map(name))
    };
    let (Some(WaveliftCompiler(compiler)), Some(source), Some(language)) = (compiler, source, language) else {
        return Err(Failure(
            WaveliftStatus::Invalid,
            c"the compiler, the source and the language must not be null".into(),
        ));
    };
    let known = Language::ALL.iter().find(|known| known.extension() == language);
    let unknown = || c_string(&format!("this build reads no language called `{language}`"));
    let language = *known.ok_or_else(|| Failure(WaveliftStatus::Unsupported, unknown()))?;
    catch_unwind(AssertUnwindSafe(|| work(compiler, source, language, other.as_deref()))).unwrap_or_else(|_| {
        *compiler = Compiler::with_options(compiler.options.clone());
        Err(Failure(WaveliftStatus::Internal, c"Wavelift failed by a fault of its own".into()))
    })
}

fn compile(
    compiler: &mut Compiler,
    source: &[u8],
    language: Language,
    target: Option<&str>,
) -> Result<Output, Failure> {
    compiler.options.target = target.map(Target::parse).transpose().map_err(Error::from)?;
    let compiled = compiler.compile_source(source, language)?;
    let (mut kernels, mut texts, mut all_arguments, mut all_constants) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut text = |text: &str| {
        texts.push(c_string(text));
        texts[texts.len() - 1].as_ptr()
    };
    for kernel in &compiled.kernels {
        let (mut arguments, mut constants) = (Vec::new(), Vec::new());
        for argument in kernel.arguments.iter().filter(|argument| !argument.kind.is_hidden()) {
            let [set, binding] = argument.binding.or(argument.size_of).unwrap_or_default();
            arguments.push(WaveliftArgument {
                name: text(&argument.name),
                offset: argument.offset,
                size: argument.size,
                is_buffer: argument.binding.is_some(),
                is_buffer_size: argument.size_of.is_some(),
                set,
                binding,
            });
        }
        for constant in &kernel.constants {
            constants.push(WaveliftConstant {
                id: constant.id.map_or(-1, i64::from),
                name: text(&constant.name),
                type_name: text(&constant.type_name),
                value: text(&constant.value),
            });
        }
        kernels.push(WaveliftKernel {
            name: text(&kernel.name),
            kernarg_size: kernel.kernarg_size,
            lds_size: kernel.lds_size,
            scratch_size: kernel.scratch_size,
            sgprs: kernel.sgprs,
            vgprs: kernel.vgprs,
            occupancy: compiled.occupancy(kernel),
            group_size: kernel.required_group_size.unwrap_or_default(),
            arguments: arguments.as_ptr(),
            argument_count: arguments.len(),
            constants: constants.as_ptr(),
            constant_count: constants.len(),
            has_dynamic_stack: kernel.has_dynamic_stack,
        });
        all_arguments.push(arguments);
        all_constants.push(constants);
    }
    Ok(Output { compiled, kernels, _texts: texts, _arguments: all_arguments, _constants: all_constants })
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Whether the compilation succeeded, or the kind of its failure.
///
/// # Safety
///
/// `result` came from `wavelift_compile` or `wavelift_compiler_link`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_result_status(result: &WaveliftResult) -> WaveliftStatus {
    result.0.as_ref().err().map_or(WaveliftStatus::Success, |&Failure(status, _)| status)
}

/// Why the compilation failed, starting with "line:column: " where there is a place; null if it did not fail.
/// Each kernel that failed has a line.
///
/// # Safety
///
/// `result` came from `wavelift_compile`. The text lasts as long as it does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_result_error(result: &WaveliftResult) -> *const c_char {
    result.0.as_ref().err().map_or(ptr::null(), |Failure(_, message)| message.as_ptr())
}

/// The code object, with its length in `size`; null and 0 if the compilation failed.
///
/// # Safety
///
/// `result` came from `wavelift_compile`. The bytes last as long as it does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_result_bytes(result: &WaveliftResult, size: &mut usize) -> *const u8 {
    let bytes = result.0.as_ref().ok().map(|output| &output.compiled.bytes);
    *size = bytes.map_or(0, Vec::len);
    bytes.map_or(ptr::null(), |bytes| bytes.as_ptr())
}

/// One of the kernels, counted from 0; null past the last.
///
/// # Safety
///
/// `result` came from `wavelift_compile`. The kernel lasts as long as it does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_result_kernel(result: &WaveliftResult, index: usize) -> *const WaveliftKernel {
    result.0.as_ref().ok().and_then(|output| output.kernels.get(index)).map_or(ptr::null(), ptr::from_ref)
}

/// Frees a result.
///
/// # Safety
///
/// `result` is null, or came from `wavelift_compile` and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavelift_result_free(result: *mut WaveliftResult) {
    if !result.is_null() {
        // SAFETY: the caller gives up a box of ours.
        drop(unsafe { Box::from_raw(result) });
    }
}
