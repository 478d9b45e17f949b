//! What the runtime and the hardware do before a kernel starts: its arguments, its dispatch packet and its registers.

use wavelift_mc::object::{ArgumentKind, Field, LoadedKernel};
use wavelift_mc::{Family, Reg};

use crate::check::operands::Declared;
use crate::check::{Hazards, Waits};
use crate::cycles::Pipeline;
use crate::error::Error;
use crate::host::Runtime;
use crate::junk::fill_with_junk;
use crate::launch::{Arg, Launch};
use crate::memory::{Global, PRIVATE_APERTURE, Resource, SHARED_APERTURE};
use crate::plan::{Plan, dimensions, refuse, three};
use crate::registers::LANES;
use crate::scratch::Scratch;
use crate::wave::{Barrier, Mode, SCALARS, Status, Wave};

const READ_ONLY: usize = usize::MAX;

/// One launch of a kernel, with its memory in place.
pub struct Dispatch<'a> {
    kernel: &'a LoadedKernel<'a>,
    entry: u64,
    grid: [u32; 3],
    block: [u32; 3],
    pub lds_size: u32,
    scratch_size: u32,
    /// The address of each argument that is a buffer.
    pub buffers: Vec<Option<u64>>,
    user_sgprs: Vec<u32>,
    resident_waves: u64,
}

/// What a kernel can ask to find in its first SGPRs.
pub struct UserData {
    pub private_resource: [u32; 4],
    pub packet: u64,
    pub queue: u64,
    pub kernarg: u64,
    pub dispatch_id: u64,
    /// Dwords of the arguments.
    pub preloaded: Vec<u32>,
}

impl<'a> Dispatch<'a> {
    /// A dispatch with a `stack` of so many bytes in each lane, and as yet no user SGPRs.
    pub fn sized(plan: &Plan<'a>, base: u64, stack: u32, resident_waves: u64) -> Result<Dispatch<'a>, Error> {
        let Plan { kernel, grid, block, lds_size, .. } = *plan;
        let dispatch = Dispatch {
            kernel,
            entry: base + entry(kernel),
            grid,
            block,
            lds_size,
            scratch_size: (kernel.descriptor.get(Field::SCRATCH_ENABLE) * stack).saturating_add(3) & !3,
            buffers: Vec::new(),
            user_sgprs: Vec::new(),
            resident_waves,
        };
        dispatch.check_descriptor()?;
        Ok(dispatch)
    }

    /// Moves the buffers of `args` into `global`, unless it fails. The image is loaded at `base`.
    pub fn new(
        kernel: &'a LoadedKernel,
        base: u64,
        launch: &Launch,
        args: &mut [Arg],
        global: &mut Global,
        runtime: &mut Runtime,
    ) -> Result<Dispatch<'a>, Error> {
        let descriptor = &kernel.descriptor;
        let preloads = descriptor.get(Field::PRELOAD_LENGTH);
        let plan = Plan::new(kernel, launch, args)?;
        let stack = plan.dynamic_stack.unwrap_or(descriptor.get(Field::SCRATCH_SIZE));
        let mut dispatch = Dispatch::sized(&plan, base, stack, Launch::RESIDENT_WAVES)?;
        let (groups, most) = (dispatch.groups(), dispatch.resident_groups());
        if launch.cooperative && groups > most {
            return refuse(format!("the cooperative launch has {groups} work-groups, but only {most} can be resident"));
        }
        let items = dispatch.grid.iter().fold(1u64, |items, &axis| items.saturating_mul(axis.into()));
        let Plan { layout, local_pointers, .. } = plan;

        let mut queue = vec![0; 256];
        queue[0x40..0x48].copy_from_slice(bytemuck::bytes_of(&[SHARED_APERTURE, PRIVATE_APERTURE]));
        let queue = global.add("the queue", queue, READ_ONLY);
        let end = layout.iter().map(|argument| argument.offset + argument.size).max().unwrap_or(0);
        let mut kernarg = vec![0; end.max(descriptor.get(Field::KERNARG_SIZE)).next_multiple_of(16) as usize];
        fill_with_junk(&mut kernarg, &mut fastrand::Rng::with_seed(0));
        let mut given = args.iter_mut().zip(local_pointers).enumerate();
        for argument in &layout {
            let slot = &mut kernarg[argument.offset as usize..][..argument.size as usize];
            let value = match if argument.kind.is_hidden() { None } else { given.next() } {
                None => (runtime.service(argument.kind, [groups, items], global))
                    .unwrap_or_else(|| dispatch.hidden(argument.kind, launch, queue)),
                Some((_, (Arg::Local(_), pointer))) => pointer.into(),
                Some((_, (Arg::Value(bytes), _))) => {
                    slot[..bytes.len()].copy_from_slice(bytes);
                    continue;
                }
                Some((position, (Arg::Buffer(bytes), _))) => {
                    let straddle = dispatch.buffers.iter().flatten().count().is_multiple_of(2);
                    let address = global.add_buffer(format!("argument {position}"), std::mem::take(bytes), straddle);
                    dispatch.buffers.resize(position, None);
                    dispatch.buffers.push(Some(address));
                    address
                }
            };
            slot.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value);
        }
        let words = kernarg.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let preloaded: Vec<u32> =
            words.skip(descriptor.get(Field::PRELOAD_OFFSET) as usize).take(preloads as usize).collect();
        let kernarg = global.add("the kernel arguments", kernarg, READ_ONLY);
        let packet = dispatch.packet(dimensions(launch), base + kernel.descriptor_address, kernarg);
        let packet = global.add("the dispatch packet", packet, READ_ONLY);
        let private_resource =
            Resource::private(Scratch::AREA, kernel.target.family(), kernel.target.wave_size() as usize);
        dispatch.set_user_sgprs(&UserData { private_resource, packet, queue, kernarg, dispatch_id: 0, preloaded });
        Ok(dispatch)
    }

    fn check_descriptor(&self) -> Result<(), Error> {
        let LoadedKernel { name, target, descriptor, .. } = self.kernel;
        let fault = if !self.entry.is_multiple_of(256) {
            "has an entry that is not aligned to 256 bytes"
        } else if descriptor.get(Field::USER_SGPR_COUNT) < descriptor.enabled_user_sgprs() {
            "counts fewer user SGPRs than it enables"
        } else if descriptor.initial_sgprs(target) < target.min_initial_sgprs() {
            "has too few user and system SGPRs for its processor"
        } else if self.scratch_size > target.max_scratch_bytes() {
            "asks for more scratch memory than its processor has"
        } else {
            return Ok(());
        };
        Err(Error::Object(format!("the descriptor of `{name}` {fault}")))
    }

    fn hidden(&self, kind: ArgumentKind, launch: &Launch, queue: u64) -> u64 {
        let axis = kind.name().bytes().last().map_or(0, |letter| usize::from(letter.saturating_sub(b'x')));
        let (grid, block) = (u64::from(self.grid[axis]), u64::from(self.block[axis]));
        use ArgumentKind::*;
        match kind {
            HiddenBlockCountX | HiddenBlockCountY | HiddenBlockCountZ => grid / block,
            HiddenGroupSizeX | HiddenGroupSizeY | HiddenGroupSizeZ => block,
            HiddenRemainderX | HiddenRemainderY | HiddenRemainderZ => grid % block,
            HiddenGlobalOffsetX | HiddenGlobalOffsetY | HiddenGlobalOffsetZ => three(&launch.offset, 0)[axis],
            HiddenGridDims => dimensions(launch) as u64,
            HiddenDynamicLdsSize => (self.lds_size - self.kernel.descriptor.get(Field::LDS_SIZE)).into(),
            HiddenPrivateBase => PRIVATE_APERTURE.into(),
            HiddenSharedBase => SHARED_APERTURE.into(),
            HiddenQueuePtr => queue,
            _ => 0,
        }
    }

    /// The HSA kernel dispatch packet.
    fn packet(&self, dimensions: usize, descriptor: u64, kernarg: u64) -> Vec<u8> {
        const KERNEL_DISPATCH: u32 = 2;
        let ([x, y, z], grid) = (self.block, self.grid);
        let header = [KERNEL_DISPATCH | (dimensions as u32) << 16, x | y << 16, z];
        let words =
            [&header[..], &grid, &[self.scratch_size, self.lds_size], &halves(descriptor), &halves(kernarg), &[0; 4]];
        words.concat().into_iter().flat_map(u32::to_le_bytes).collect()
    }

    pub fn set_user_sgprs(&mut self, data: &UserData) {
        let family = self.kernel.target.family();
        let flat_scratch =
            if family < Family::Gfx9 { [Scratch::AREA as u32, self.scratch_size] } else { halves(Scratch::AREA) };
        let values: [(Field, &[u32]); 7] = [
            (Field::PRIVATE_RESOURCE, &data.private_resource),
            (Field::DISPATCH_POINTER, &halves(data.packet)),
            (Field::QUEUE_POINTER, &halves(data.queue)),
            (Field::KERNARG_POINTER, &halves(data.kernarg)),
            (Field::DISPATCH_ID, &halves(data.dispatch_id)),
            (Field::FLAT_SCRATCH_INIT, &flat_scratch),
            (Field::PRIVATE_SIZE_SGPR, &[self.scratch_size]),
        ];
        let enabled = values.into_iter().filter(|&(field, _)| self.kernel.descriptor.get(field) != 0);
        self.user_sgprs = enabled.flat_map(|(_, words)| words).chain(&data.preloaded).copied().collect();
    }

    /// The work-groups along each axis, partial ones included.
    pub fn group_counts(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis].div_ceil(self.block[axis]))
    }

    pub fn groups(&self) -> u64 {
        self.group_counts().map(u64::from).iter().product()
    }

    /// How many work-groups can be resident together.
    pub fn resident_groups(&self) -> u64 {
        const MAX_SCRATCH_BYTES: u64 = 1 << 30;
        let lanes = u64::from(self.kernel.target.wave_size());
        let waves = u64::from(self.block.iter().product::<u32>()).div_ceil(lanes);
        let by_scratch = MAX_SCRATCH_BYTES / (lanes * u64::from(self.scratch_size)).max(1);
        (by_scratch.min(self.resident_waves) / waves).max(1)
    }

    /// Room for the waves of a whole work-group.
    pub fn waves(&self, declared: &Declared) -> Vec<Wave> {
        let (target, lanes) = (&self.kernel.target, self.kernel.target.wave_size() as usize);
        let vectors = if declared.agprs > 0 { 256 + declared.agprs } else { declared.vgprs.max(3) } as usize;
        let is_dynamic = self.kernel.descriptor.get(Field::DYNAMIC_STACK) != 0;
        let wave = |index| Wave {
            index,
            lanes,
            pc: 0,
            status: Status::Ended,
            barrier: Barrier::Idle,
            mode: Mode(0),
            indexed_operands: 0,
            scalars: [0; SCALARS],
            vectors: vec![[0; LANES]; vectors],
            scratch: Scratch::new(self.scratch_size as usize, is_dynamic, lanes, index),
            waits: Waits::new(target.family()),
            hazards: Hazards::default(),
            pipeline: Pipeline::new(),
            cycles: 0,
        };
        (0..(self.block.iter().product::<u32>() as usize).div_ceil(lanes)).map(wave).collect()
    }

    /// Puts the waves of one work-group in their initial state, and returns them.
    pub fn start<'w>(&self, group: [u32; 3], waves: &'w mut [Wave], random: &mut fastrand::Rng) -> &'w mut [Wave] {
        let size: [u32; 3] =
            std::array::from_fn(|axis| self.block[axis].min(self.grid[axis] - group[axis] * self.block[axis]));
        let count = size.iter().product::<u32>().div_ceil(self.kernel.target.wave_size());
        for wave in &mut waves[..count as usize] {
            fill_with_junk(bytemuck::cast_slice_mut(&mut wave.scalars), random);
            fill_with_junk(bytemuck::cast_slice_mut(wave.vectors.as_flattened_mut()), random);
            wave.scratch.reset(random);
            wave.hazards.reset();
            wave.pipeline.reset();
            wave.waits.reset();
            (wave.pc, wave.status, wave.barrier) = (self.entry, Status::Running, Barrier::Idle);
            (wave.mode, wave.indexed_operands, wave.cycles) = (self.mode(), 0, 0);
            self.set_scalars(wave, group, count);
            self.set_local_ids(wave, size);
        }
        &mut waves[..count as usize]
    }

    fn mode(&self) -> Mode {
        let get = |field| self.kernel.descriptor.get(field);
        let floats = [Field::ROUNDING_32, Field::ROUNDING_16_64, Field::DENORMALS_32, Field::DENORMALS_16_64];
        let floats = floats.into_iter().rev().fold(0, |bits, field| bits << 2 | get(field));
        Mode(match self.kernel.target.family() {
            Family::Gfx12 => floats | Mode::DX10_CLAMP,
            _ => floats | (get(Field::DX10_CLAMP) * Mode::DX10_CLAMP) | (get(Field::IEEE_MODE) * Mode::IEEE),
        })
    }

    fn set_scalars(&self, wave: &mut Wave, group: [u32; 3], waves: u32) {
        let LoadedKernel { target, descriptor, .. } = self.kernel;
        let enabled = |field| descriptor.get(field) != 0;
        let ids_in_sgprs = target.family() < Family::Gfx12;
        let architected = target.family() == Family::Gfx942 || target.family() >= Family::Gfx11;
        let system = [
            (enabled(Field::GROUP_ID_X) && ids_in_sgprs, group[0]),
            (enabled(Field::GROUP_ID_Y) && ids_in_sgprs, group[1]),
            (enabled(Field::GROUP_ID_Z) && ids_in_sgprs, group[2]),
            (enabled(Field::GROUP_INFO), u32::from(wave.index == 0) << 31 | (wave.index as u32) << 20 | waves),
            (enabled(Field::SCRATCH_ENABLE) && !architected, (wave.scratch.base - Scratch::AREA) as u32),
        ];
        wave.scalars[..self.user_sgprs.len()].copy_from_slice(&self.user_sgprs);
        let after_user = wave.scalars.iter_mut().skip(descriptor.get(Field::USER_SGPR_COUNT) as usize);
        after_user.zip(system.into_iter().filter(|&(enabled, _)| enabled)).for_each(|(sgpr, (_, value))| *sgpr = value);
        if !ids_in_sgprs {
            wave.set_scalar(Reg::TTMP0.plus(7), group[1] & 0xffff | group[2] << 16);
            wave.set_scalar(Reg::TTMP0.plus(8), (wave.index as u32) << 25);
            wave.set_scalar(Reg::TTMP0.plus(9), group[0]);
        }
        if architected {
            wave.set_pair(Reg::FLAT_SCRATCH, wave.scratch.base);
        }
        for (base, limit, aperture) in [
            (Reg::SHARED_BASE, Reg::SHARED_LIMIT, SHARED_APERTURE),
            (Reg::PRIVATE_BASE, Reg::PRIVATE_LIMIT, PRIVATE_APERTURE),
        ] {
            wave.set_pair(base, u64::from(aperture) << 32);
            wave.set_pair(limit, u64::from(aperture) << 32 | 0xffff_ffff);
        }
        wave.set_pair(Reg::SCC, wave.pair(Reg::SCC) & 1);
        // Large junk would pass for a limit on LDS.
        wave.set_scalar(Reg::M0, 1);
    }

    fn set_local_ids(&self, wave: &mut Wave, size: [u32; 3]) {
        let first = (wave.index * wave.lanes) as u32;
        let live = (size.iter().product::<u32>() - first).min(wave.lanes as u32);
        wave.set_pair(Reg::EXEC, u64::MAX >> (64 - live));
        let axes = (self.kernel.descriptor.get(Field::LAST_LOCAL_ID) as usize + 1).min(3);
        let family = self.kernel.target.family();
        let packed = matches!(family, Family::Gfx90a | Family::Gfx942) || family >= Family::Gfx11;
        // The lanes come in runs along X.
        let mut lane = 0;
        while lane < live {
            let (x, line) = ((first + lane) % size[0], (first + lane) / size[0]);
            let (others, end) = (&[line % size[1], line / size[1]][..axes - 1], live.min(lane + size[0] - x));
            let run = lane as usize..end as usize;
            let mut high_bits = 0;
            for (axis, &id) in (1..).zip(others) {
                if packed { high_bits |= id << (10 * axis) } else { wave.vectors[axis][run.clone()].fill(id) }
            }
            wave.vectors[0][run].iter_mut().zip(x..).for_each(|(dword, x)| *dword = high_bits | x);
            lane = end;
        }
    }
}

/// Where a wave starts. Firmware that preloads arguments skips the code that would load them.
pub fn entry(kernel: &LoadedKernel) -> u64 {
    kernel.entry.wrapping_add(if kernel.descriptor.get(Field::PRELOAD_LENGTH) > 0 { 256 } else { 0 })
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
