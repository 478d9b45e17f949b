//! The memory that a dispatch starts with: buffers, variables, arguments and the dispatch packet.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::control::Code;
use super::memory::{Memory, aperture, from_bytes, function_address};
use super::{Argument, Dispatch, Junk, Lanes, Machine};
use crate::{AddressSpace, Block, Error, Func, Function, Module};

/// Just below a multiple of 4 GiB, so that a carry into the high half of an address is common.
const GLOBAL_START: u64 = (0x7f01 << 32) - 256;
const BUFFER_ALIGN: u32 = 256;

impl<'a> Machine<'a> {
    pub(super) fn new(
        dispatch: &'a Dispatch,
        module: &'a Module,
        code: &'a PrimaryMap<Func, Code<'a>>,
        kernel: Func,
        args: &[Argument],
    ) -> Result<Machine<'a>, Error> {
        let function = &module.functions[kernel];
        let refuse = |why| Error::new(function.position, why);
        let attributes = function.kernel.as_ref().ok_or_else(|| refuse("the function is not a kernel"))?;
        let items = dispatch.group.into_iter().fold(1, u32::saturating_mul);
        let is_whole = (0..3).all(|axis| dispatch.grid[axis].is_multiple_of(dispatch.group[axis]));
        if !(1..=attributes.max_group_size).contains(&items)
            || attributes.group_size.is_some_and(|size| size != dispatch.group)
            || attributes.whole_groups && !is_whole
            || !matches!(dispatch.wave_size, 32 | 64)
        {
            return Err(refuse("the kernel cannot run with this grid, group or wave size"));
        }
        let mut machine = Machine {
            dispatch,
            module,
            code,
            mode: attributes.float_mode(),
            junk: Junk(dispatch.seed),
            steps: 0,
            global: Memory::starting_at(GLOBAL_START - dispatch.seed % 8 * u64::from(BUFFER_ALIGN)),
            local: Memory::starting_at(0),
            addresses: SecondaryMap::new(),
            params: Vec::new(),
            kernarg: 0,
            implicit_args: 0,
            packet: 0,
            group_id: [0; 3],
        };
        machine.pass_arguments(function, args).ok_or_else(|| refuse("the arguments do not suit the kernel"))?;
        machine.place_variables();
        machine.packet = machine.global.add(packet(dispatch), 64, false);
        Ok(machine)
    }

    /// Buffers are the first objects of global memory, in order.
    fn pass_arguments(&mut self, function: &Function, args: &[Argument]) -> Option<()> {
        let (params, described) = (function.body.params(Block::ENTRY), &function.kernel.as_ref()?.args);
        (params.len() == args.len()).then_some(())?;
        let (mut segment, mut offsets) = (Vec::new(), Vec::new());
        for ((&param, described), arg) in params.iter().zip(described).zip(args) {
            let ty = function.body.ty(param);
            let bytes = match (arg, ty.space().map(AddressSpace::pointer_bits)) {
                (Argument::Value(bytes), _) => bytes.clone(),
                (Argument::Buffer(bytes), Some(64)) => {
                    self.global.add(bytes.clone(), BUFFER_ALIGN, true).to_le_bytes().into()
                }
                (&Argument::Local(size), Some(32)) => {
                    self.local.add(vec![0; size as usize], 16, true).to_le_bytes()[..4].into()
                }
                _ => return None,
            };
            let natural = ty.bytes().next_power_of_two();
            let (size, align) = described.in_place.map_or((natural, natural), |data| (data.size, data.align));
            (bytes.len() == size as usize || described.in_place.is_none() && bytes.len() == ty.bytes() as usize)
                .then_some(())?;
            let offset = segment.len().next_multiple_of(align as usize);
            segment.resize(offset, 0);
            segment.extend(&bytes);
            segment.resize(offset + size as usize, 0);
            self.params.push(if described.in_place.is_some() { Lanes::new() } else { from_bytes(ty, &bytes) });
            offsets.push(offset as u64);
        }
        let implicit = segment.len().next_multiple_of(8);
        segment.resize(implicit, 0);
        segment.extend(implicit_args(self.dispatch));
        self.kernarg = self.global.add(segment, BUFFER_ALIGN, false);
        self.implicit_args = self.kernarg + implicit as u64;
        for (param, offset) in self.params.iter_mut().zip(offsets).filter(|(param, _)| param.is_empty()) {
            param.push(self.kernarg + offset);
        }
        Some(())
    }

    fn place_variables(&mut self) {
        let mut dynamic = None;
        for (global, data) in self.module.globals.iter() {
            let mut bytes = data.bytes.clone();
            bytes.resize(data.size as usize, 0);
            self.addresses[global] = match data.space {
                AddressSpace::Local if data.size == 0 => *dynamic.get_or_insert_with(|| {
                    self.local.add(vec![0; self.dispatch.dynamic_lds as usize], BUFFER_ALIGN, true)
                }),
                AddressSpace::Local => self.local.add(bytes, data.align, true),
                space => self.global.add(bytes, data.align, space == AddressSpace::Global),
            };
        }
        for (global, data) in self.module.globals.iter() {
            let pointers = data.pointers.iter().map(|it| self.addresses[it.target].wrapping_add_signed(it.addend));
            let targets = pointers.chain(data.functions.iter().map(|it| function_address(it.target)));
            for (offset, target) in data.pointer_offsets().zip(targets) {
                let address = self.addresses[global] + u64::from(offset);
                let object = self.global.find(address, 8).expect("a verified pointer is inside its variable");
                object.at(address, 8).copy_from_slice(&target.to_le_bytes());
            }
        }
    }

    pub(super) fn copy_back(&self, args: &mut [Argument]) {
        let buffers =
            args.iter_mut().filter_map(|arg| if let Argument::Buffer(bytes) = arg { Some(bytes) } else { None });
        for (buffer, object) in buffers.zip(&self.global.objects) {
            let size = buffer.len();
            buffer.copy_from_slice(&object.bytes[..size]);
        }
    }
}

/// Writes numbers of `size` bytes each.
fn put(bytes: &mut [u8], offset: usize, size: usize, numbers: &[u32]) {
    for (field, number) in bytes[offset..].chunks_mut(size).zip(numbers) {
        field.copy_from_slice(&number.to_le_bytes()[..size]);
    }
}

fn dimensions(dispatch: &Dispatch) -> u32 {
    dispatch.grid.iter().rposition(|&size| size > 1).unwrap_or(0) as u32 + 1
}

/// As code objects of version 5 have them.
fn implicit_args(dispatch: &Dispatch) -> Vec<u8> {
    let (Dispatch { grid, group, .. }, mut bytes) = (dispatch, vec![0; 256]);
    put(&mut bytes, 0, 4, &[0, 1, 2].map(|axis| grid[axis] / group[axis]));
    put(&mut bytes, 12, 2, group);
    put(&mut bytes, 18, 2, &[0, 1, 2].map(|axis| grid[axis] % group[axis]));
    put(&mut bytes, 64, 2, &[dimensions(dispatch)]);
    put(&mut bytes, 120, 4, &[dispatch.dynamic_lds]);
    put(&mut bytes, 192, 4, &[AddressSpace::Private, AddressSpace::Local].map(|space| aperture(space) as u32));
    bytes
}

/// The shape in an HSA kernel dispatch packet.
fn packet(dispatch: &Dispatch) -> Vec<u8> {
    let mut bytes = vec![0; 64];
    put(&mut bytes, 2, 2, &[dimensions(dispatch)]);
    put(&mut bytes, 4, 2, &dispatch.group);
    put(&mut bytes, 12, 4, &dispatch.grid);
    bytes
}
