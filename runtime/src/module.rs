//! A code object on a device, and the launch of its kernels.

use std::ffi::CString;
use std::fmt::{self, Debug};
use std::ptr;
use std::time::Duration;

use wavelift_emu::{Arg, Launch, Plan};
use wavelift_mc::object::{Argument, Field, Image, ObjectError, local_pointers_by_value};
use wavelift_mc::target::{Setting, Target};

use crate::device::Device;
use crate::error::Error;
use crate::event::Event;
use crate::hip::{Handle, NULL_STREAM, STACK_LIMIT};

/// A loaded code object. Its variables last from one launch to the next, until it is dropped.
pub struct Module {
    device: Device,
    handle: Handle,
    /// What launches are checked against.
    code_object: Vec<u8>,
    /// What HIP was given, and goes on pointing to.
    _loaded: Vec<u8>,
}

fn malformed(error: ObjectError) -> Error {
    Error::Object(error.to_string())
}

fn runs_on(object: Target, device: Target) -> bool {
    let clash = |a, b| matches!((a, b), (Setting::On, Setting::Off) | (Setting::Off, Setting::On));
    device.takes_code_for(object)
        && !clash(object.xnack(), device.xnack())
        && !clash(object.sramecc(), device.sramecc())
}

impl Device {
    /// Loads a code object, Wavelift's or another compiler's, and runs its constructors.
    pub fn load(&self, code_object: &[u8]) -> Result<Module, Error> {
        let (image, device) = (Image::read(code_object).map_err(malformed)?, self.target()?);
        if !runs_on(image.target, device) {
            return Err(Error::WrongTarget { object: image.target, index: self.index(), device });
        } else if !image.kernels.iter().any(|kernel| kernel.info.is_some()) {
            return Err(Error::Object("the code object has no kernel with metadata, which HIP needs".into()));
        }
        // HIP gives each pointer to LDS four bytes, whatever the caller wants. So `run` places them itself.
        let loaded = local_pointers_by_value(code_object).map_err(malformed)?;
        let mut handle = 0;
        // SAFETY: HIP takes the length from the section headers, which `Image::read` has checked, and the module keeps
        // the bytes.
        self.call("load the code object", |hip| unsafe { (hip.hipModuleLoadData)(&mut handle, loaded.as_ptr()) })?;
        Ok(Module { device: self.clone(), handle, code_object: code_object.to_vec(), _loaded: loaded })
    }
}

impl Module {
    /// Runs a kernel to its end, and returns its time on the device.
    ///
    /// The buffers of `args` are copied to the device, and back if all goes well. The fields of `launch` that steer the
    /// emulator (`step_limit`, `approximation`, `seed` and `trace`) have no effect.
    pub fn run(&self, launch: &Launch, args: &mut [Arg]) -> Result<Duration, Error> {
        let image = Image::read(&self.code_object).map_err(malformed)?;
        let plan = launch.plan(&image, args)?;
        check_for_hip(launch, &plan)?;
        let upload = |arg: &Arg| matches!(arg, Arg::Buffer(_)).then(|| self.device.buffer(arg.bytes())).transpose();
        let buffers = args.iter().map(upload).collect::<Result<Vec<_>, _>>()?;

        let value = |(position, argument): (usize, &Argument)| {
            let mut bytes = match (&args[position], &buffers[position]) {
                (_, Some(buffer)) => buffer.arg().bytes().to_vec(),
                (Arg::Local(_), _) => plan.local_pointers[position].to_le_bytes().to_vec(),
                (arg, _) => arg.bytes().to_vec(),
            };
            bytes.resize(argument.size as usize, 0);
            bytes
        };
        let explicit = plan.layout.iter().filter(|argument| !argument.kind.is_hidden());
        let values: Vec<Vec<u8>> = explicit.enumerate().map(value).collect();
        if let Some(bytes) = plan.dynamic_stack {
            let action = format!("give each work-item a stack of {bytes} bytes");
            self.device.call(action, |hip| (hip.hipDeviceSetLimit)(STACK_LIMIT, bytes as usize))?;
        }
        let time = self.dispatch(&plan, launch.cooperative, &values)?;

        for (arg, buffer) in args.iter_mut().zip(&buffers) {
            if let (Arg::Buffer(bytes), Some(buffer)) = (arg, buffer) {
                buffer.read(bytes)?;
            }
        }
        Ok(time)
    }

    /// There is a value for each explicit argument of the kernel, of the size that the metadata gives.
    fn dispatch(&self, plan: &Plan, cooperative: bool, values: &[Vec<u8>]) -> Result<Duration, Error> {
        let (device, name) = (&self.device, plan.kernel.name);
        let (function, start, stop) = (self.function(name)?, Event::new(device)?, Event::new(device)?);
        let pointers: Vec<*const u8> = values.iter().map(|value| value.as_ptr()).collect();
        let (values, lds) = (pointers.as_ptr(), plan.lds_size - plan.kernel.descriptor.get(Field::LDS_SIZE));
        let ([x, y, z], [bx, by, bz]) = (plan.grid, plan.block);
        let action = format!("launch `{name}`");
        if cooperative {
            let launch = device.hip.hipModuleLaunchCooperativeKernel;
            start.record()?;
            // SAFETY: the module is alive, and HIP reads as many values and bytes as the metadata lists.
            device.call(action, |_| unsafe {
                launch(function, x / bx, y / by, z / bz, bx, by, bz, lds, NULL_STREAM, values)
            })?;
            stop.record()?;
        } else {
            // Unlike `hipModuleLaunchKernel`, this allows partial work-groups, and times the kernel alone.
            let (launch, start, stop) = (device.hip.hipExtModuleLaunchKernel, start.handle(), stop.handle());
            // SAFETY: as above, and both events are alive.
            device.call(action, |_| unsafe {
                launch(function, x, y, z, bx, by, bz, lds as usize, NULL_STREAM, values, ptr::null(), start, stop, 0)
            })?;
        }
        device.call(format_args!("run `{name}` to its end"), |hip| (hip.hipDeviceSynchronize)())?;
        stop.since(&start)
    }

    fn function(&self, name: &str) -> Result<Handle, Error> {
        let (mut function, symbol) = (0, CString::new(name).expect("an ELF symbol holds no zero byte"));
        // SAFETY: the module is alive, and the name ends with a zero.
        self.device.call(format_args!("find `{name}`"), |hip| unsafe {
            (hip.hipModuleGetFunction)(&mut function, self.handle, symbol.as_ptr())
        })?;
        Ok(function)
    }
}

/// Refuses what the emulator would run, but HIP has no way to ask for or would refuse without a reason.
fn check_for_hip(launch: &Launch, plan: &Plan) -> Result<(), Error> {
    let name = plan.kernel.name;
    let is_partial = plan.grid.iter().zip(plan.block).any(|(grid, block)| !grid.is_multiple_of(block));
    Err(Error::Launch(match &plan.kernel.info {
        None => format!("`{name}` has no metadata, which HIP needs"),
        Some(_) if launch.offset.iter().any(|&axis| axis != 0) => "HIP cannot add an offset to the global ids".into(),
        Some(_) if is_partial && launch.cooperative => {
            "the grid of a cooperative launch must be a multiple of the block".into()
        }
        Some(info) if is_partial && info.uniform_groups => {
            format!("`{name}` needs a grid that is a multiple of the block")
        }
        Some(_) => return Ok(()),
    }))
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle is from `hipModuleLoadData`, and only this unloads it.
        let _ = self.device.call("unload a module", |hip| unsafe { (hip.hipModuleUnload)(self.handle) });
    }
}

impl Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device).finish_non_exhaustive()
    }
}
