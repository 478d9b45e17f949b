//! Checks a launch against its kernel, and places its arguments and its LDS.

use wavelift_mc::object::{Argument, ArgumentKind, Field, Image, LoadedKernel};

use crate::error::Error;
use crate::launch::{Arg, Launch};

const MAX_GROUP_SIZE: u64 = 1024;
const MAX_KERNARG_BYTES: u64 = 1 << 24;

/// A launch that suits its kernel. The emulator starts from this, and so can a launch on a GPU.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plan<'a> {
    /// The kernel that the launch names.
    pub kernel: &'a LoadedKernel<'a>,
    /// The work-items in all.
    pub grid: [u32; 3],
    /// The work-items of one work-group.
    pub block: [u32; 3],
    /// Where each argument goes, the hidden ones included.
    pub layout: Vec<Argument>,
    /// All the LDS of a work-group.
    pub lds_size: u32,
    /// All the private memory of a work-item, if the kernel has `uses_dynamic_stack`.
    pub dynamic_stack: Option<u32>,
    /// For each given argument, its address in LDS if it is [`Arg::Local`].
    pub local_pointers: Vec<u32>,
}

impl Launch {
    /// Finds the kernel, and checks the sizes and the arguments against it. Nothing runs.
    pub fn plan<'a>(&self, image: &'a Image<'a>, args: &[Arg]) -> Result<Plan<'a>, Error> {
        Plan::new(self.find_kernel(image)?, self, args)
    }
}

impl<'a> Plan<'a> {
    pub(crate) fn new(kernel: &'a LoadedKernel<'a>, launch: &Launch, args: &[Arg]) -> Result<Plan<'a>, Error> {
        let mut plan = Plan::sized(kernel, launch)?;
        plan.layout = layout(kernel, args)?;
        plan.dynamic_stack = dynamic_stack(kernel, launch)?;
        plan.place_lds(launch, args).map(|()| plan)
    }

    /// With as yet no arguments or LDS.
    pub(crate) fn sized(kernel: &'a LoadedKernel<'a>, launch: &Launch) -> Result<Plan<'a>, Error> {
        let (grid, block) = (three(&launch.grid, 1), three(&launch.block, 1));
        let plan = Plan {
            kernel,
            grid,
            block,
            layout: Vec::new(),
            lds_size: 0,
            dynamic_stack: None,
            local_pointers: Vec::new(),
        };
        plan.check_sizes(launch).map(|()| plan)
    }

    fn check_sizes(&self, launch: &Launch) -> Result<(), Error> {
        if dimensions(launch) > 3 || self.grid.contains(&0) || self.block.contains(&0) {
            return refuse("a grid and a block have one to three sizes, none of them 0".into());
        }
        let (name, info) = (self.kernel.name, self.kernel.info.as_ref());
        let size = self.block.iter().fold(1u64, |size, &axis| size.saturating_mul(axis.into()));
        let limit = info.map_or(MAX_GROUP_SIZE, |info| u64::from(info.max_group_size).min(MAX_GROUP_SIZE));
        if size > limit {
            return refuse(format!("the block has {size} work-items, but `{name}` allows {limit}"));
        }
        if let Some([x, y, z]) = info.and_then(|info| info.required_group_size).filter(|&size| size != self.block) {
            return refuse(format!("`{name}` needs a block of {x},{y},{z}"));
        }
        if (0..3)
            .try_fold(1u64, |count, axis| count.checked_mul(self.grid[axis].div_ceil(self.block[axis]).into()))
            .is_none()
        {
            return refuse("the grid has more than 2^64 work-groups".into());
        }
        let target = &self.kernel.target;
        let vgprs = self.kernel.descriptor.vector_registers(target);
        if target.occupancy(vgprs, 0, 0, size as u32) < target.waves_for_group(size as u32) {
            return refuse(format!("a block of {size} work-items with {vgprs} VGPRs each does not fit {target}"));
        }
        Ok(())
    }

    /// The kernel's own LDS comes first, then the dynamic LDS, and then that of each argument.
    fn place_lds(&mut self, launch: &Launch, args: &[Arg]) -> Result<(), Error> {
        let mut end = u64::from(self.kernel.descriptor.get(Field::LDS_SIZE)) + u64::from(launch.lds);
        let explicit = self.layout.iter().filter(|argument| !argument.kind.is_hidden());
        let place = |(argument, arg): (&Argument, &Arg)| {
            let Arg::Local(size) = *arg else { return 0 };
            let start = end.next_multiple_of(argument.pointee_alignment.unwrap_or(1).max(16).into());
            end = start + u64::from(size);
            start as u32
        };
        self.local_pointers = explicit.zip(args).map(place).collect();
        self.set_lds_size(end)
    }

    pub(crate) fn set_lds_size(&mut self, size: u64) -> Result<(), Error> {
        let target = &self.kernel.target;
        if size > target.max_lds_bytes().into() {
            return refuse(format!(
                "the launch needs {size} bytes of LDS, but {target} has {}",
                target.max_lds_bytes()
            ));
        }
        self.lds_size = size as u32;
        Ok(())
    }
}

pub fn refuse<T>(message: String) -> Result<T, Error> {
    Err(Error::Launch(message))
}

pub fn three<T: Copy>(values: &[T], missing: T) -> [T; 3] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(missing))
}

pub fn dimensions(launch: &Launch) -> usize {
    launch.grid.len().max(launch.block.len()).max(launch.offset.len()).max(1)
}

fn dynamic_stack(kernel: &LoadedKernel, launch: &Launch) -> Result<Option<u32>, Error> {
    let LoadedKernel { name, target, descriptor, .. } = kernel;
    if descriptor.get(Field::DYNAMIC_STACK) == 0 {
        return Ok(None);
    }
    let (declared, stack) = (descriptor.get(Field::SCRATCH_SIZE), launch.stack);
    let room = target.max_scratch_bytes().saturating_sub(declared);
    if stack > room {
        return refuse(format!("the launch asks for {stack} bytes of stack, but {target} leaves `{name}` only {room}"));
    }
    Ok(Some(declared + stack))
}

/// Where each argument goes, the hidden ones included. Fails unless `args` fit.
fn layout(kernel: &LoadedKernel, args: &[Arg]) -> Result<Vec<Argument>, Error> {
    let layout = kernel.info.as_ref().map_or_else(|| natural_layout(args), |info| info.arguments.clone());
    let ends = layout.iter().map(|argument| u64::from(argument.offset) + u64::from(argument.size));
    if ends.fold(kernel.descriptor.get(Field::KERNARG_SIZE).into(), u64::max) > MAX_KERNARG_BYTES {
        return Err(Error::Object(format!(
            "the arguments of `{}` take more than {MAX_KERNARG_BYTES} bytes",
            kernel.name
        )));
    }
    let explicit: Vec<&Argument> = layout.iter().filter(|argument| !argument.kind.is_hidden()).collect();
    if explicit.len() != args.len() {
        let wanted: Vec<String> = explicit.iter().map(|argument| describe(argument)).collect();
        let list = if wanted.is_empty() { String::new() } else { format!(" ({})", wanted.join(", ")) };
        return refuse(format!("`{}` takes {} argument(s){list}, not {}", kernel.name, wanted.len(), args.len()));
    }
    for (position, (argument, arg)) in explicit.into_iter().zip(args).enumerate() {
        let (local, size) = (argument.kind == ArgumentKind::DynamicSharedPointer, argument.size as usize);
        let (fits, given) = match arg {
            Arg::Buffer(_) => (size == 8 && !local, "a buffer".into()),
            Arg::Local(_) => (size == 4 && local, "local memory".into()),
            // A vector of three may come without its padding.
            Arg::Value(bytes) => {
                (bytes.len() == size || 4 * bytes.len() == 3 * size, format!("a {}-byte value", bytes.len()))
            }
        };
        if !fits {
            return refuse(format!("argument {position} of `{}` is {}, not {given}", kernel.name, describe(argument)));
        }
    }
    Ok(layout)
}

/// For a kernel with no metadata: each argument aligned to its size.
fn natural_layout(args: &[Arg]) -> Vec<Argument> {
    let mut end = 0u32;
    let place = |arg: &Arg| {
        let (kind, size) = match arg {
            Arg::Buffer(_) => (ArgumentKind::GlobalBuffer, 8),
            Arg::Local(_) => (ArgumentKind::DynamicSharedPointer, 4),
            Arg::Value(bytes) => (ArgumentKind::ByValue, bytes.len().min(MAX_KERNARG_BYTES as usize) as u32),
        };
        let offset = end.next_multiple_of(size.next_power_of_two()).min(MAX_KERNARG_BYTES as u32);
        end = offset + size;
        Argument::new(kind, offset, size)
    };
    args.iter().map(place).collect()
}

fn describe(argument: &Argument) -> String {
    let name = if argument.name.is_empty() { String::new() } else { format!(" `{}`", argument.name) };
    match argument.kind {
        ArgumentKind::GlobalBuffer => format!("a buffer{name}"),
        ArgumentKind::DynamicSharedPointer => format!("local memory{name}"),
        _ => format!("a {}-byte value{name}", argument.size),
    }
}
