//! Finds HIP's library, and declares the few of its functions that are used.
//!
//! The declarations hold for ROCm 6 and 7. A function is `unsafe` only if its types cannot say what it requires.

use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::Library;

use crate::error::Error;

/// A `hipError_t`.
#[must_use]
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(c_int);

impl Status {
    const SUCCESS: Status = Status(0);
    pub const NO_DEVICE: Status = Status(100);
    pub const INVALID_DEVICE: Status = Status(101);
}

/// A pointer that only HIP follows: device memory, a module, a function, an event or a stream.
pub type Handle = usize;
pub const NULL_STREAM: Handle = 0;

/// `hipDeviceProp_tR0600`. HIP gives a new layout a new name, and a new function to fill it.
#[repr(C, align(8))]
pub struct Properties {
    pub name: [u8; 256],
    _limits: [u8; 904],
    pub target_id: [u8; 256],
    _rest: [u8; 56],
}

impl Properties {
    pub const EMPTY: Properties = Properties { name: [0; _], _limits: [0; _], target_id: [0; _], _rest: [0; _] };
}

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        #[expect(non_snake_case, reason = "these are the names of the symbols")]
        pub struct Hip {
            $(pub $name: $type,)*
        }

        impl Hip {
            fn find_functions(library: &'static Library) -> Result<Hip, libloading::Error> {
                // SAFETY: each type is that of HIP's header, and the library is never unloaded.
                unsafe { Ok(Hip { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

/// `hipLimitStackSize`.
pub const STACK_LIMIT: c_int = 0;

functions! {
    hipGetErrorName: extern "C" fn(Status) -> *const c_char,
    hipGetErrorString: extern "C" fn(Status) -> *const c_char,
    hipRuntimeGetVersion: extern "C" fn(&mut c_int) -> Status,
    hipGetDeviceCount: extern "C" fn(&mut c_int) -> Status,
    hipGetDevicePropertiesR0600: extern "C" fn(&mut Properties, c_int) -> Status,
    hipGetDevice: extern "C" fn(&mut c_int) -> Status,
    hipSetDevice: extern "C" fn(c_int) -> Status,
    hipDeviceSynchronize: extern "C" fn() -> Status,
    hipDeviceSetLimit: extern "C" fn(c_int, usize) -> Status,
    hipMalloc: extern "C" fn(&mut Handle, usize) -> Status,
    hipFree: unsafe extern "C" fn(Handle) -> Status,
    hipMemcpyHtoD: unsafe extern "C" fn(Handle, *const u8, usize) -> Status,
    hipMemcpyDtoH: unsafe extern "C" fn(*mut u8, Handle, usize) -> Status,
    hipModuleLoadData: unsafe extern "C" fn(&mut Handle, *const u8) -> Status,
    hipModuleUnload: unsafe extern "C" fn(Handle) -> Status,
    hipModuleGetFunction: unsafe extern "C" fn(&mut Handle, Handle, *const c_char) -> Status,
    hipEventCreate: extern "C" fn(&mut Handle) -> Status,
    hipEventDestroy: unsafe extern "C" fn(Handle) -> Status,
    hipEventRecord: unsafe extern "C" fn(Handle, Handle) -> Status,
    hipEventElapsedTime: unsafe extern "C" fn(&mut f32, Handle, Handle) -> Status,
    // Function, grid in work-items, block, LDS, stream, arguments, packed arguments, start and stop events, flags.
    hipExtModuleLaunchKernel: unsafe extern "C" fn(
        Handle, u32, u32, u32, u32, u32, u32, usize, Handle, *const *const u8, *const *const u8, Handle, Handle, u32,
    ) -> Status,
    // Function, grid in work-groups, block, LDS, stream, arguments.
    hipModuleLaunchCooperativeKernel:
        unsafe extern "C" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u8) -> Status,
}

impl Hip {
    /// Loads the library, once for the process. It has threads of its own, so it must stay.
    pub fn get() -> Result<&'static Hip, Error> {
        static HIP: OnceLock<Result<Hip, String>> = OnceLock::new();
        HIP.get_or_init(Hip::load).as_ref().map_err(|why| Error::NoRuntime(why.clone()))
    }

    fn load() -> Result<Hip, String> {
        let mut reasons = Vec::new();
        for path in candidates() {
            // SAFETY: loading runs the library's initialisers. It is HIP, by its name or by the user's word.
            match unsafe { Library::new(&path) } {
                Ok(library) => return Hip::find_functions(Box::leak(library.into())).map_err(|it| it.to_string()),
                Err(error) => reasons.push((error.to_string(), path)),
            }
        }
        // A reason that names another file tells of a library that is there, but lacks one that it needs.
        let telling = reasons.iter().position(|(reason, path)| !reason.contains(&*path.to_string_lossy()));
        Err(reasons.swap_remove(telling.unwrap_or(0)).0)
    }

    /// Turns a failure into an error that reads "cannot `action`".
    pub fn check(&self, status: Status, action: impl Display) -> Result<(), Error> {
        if status == Status::SUCCESS {
            return Ok(());
        }
        let [text, name] = [self.hipGetErrorString, self.hipGetErrorName].map(|describe| {
            // SAFETY: both functions return a static string, for any number.
            unsafe { CStr::from_ptr(describe(status)) }.to_string_lossy()
        });
        Err(Error::Hip { action: action.to_string(), code: status.0, description: format!("{text} ({name})") })
    }
}

/// Where the library may be, best first. A bare name goes by the system's search path.
fn candidates() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(path) = variable("WAVELIFT_HIP") {
        return vec![path];
    }
    let names = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"];
    let rocm = variable("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
    [PathBuf::new(), rocm.join("lib")].iter().flat_map(|folder| names.map(|name| folder.join(name))).collect()
}
