//! Checks of everything but code: names, variables, slots and kernels' attributes.

use smallvec::SmallVec;

use super::code::Code;
use super::require;
use crate::{AddressSpace, Block, Body, Error, Exit, Function, GlobalData, Linkage, Module, Position, SlotData};

pub(super) const MAX_ALIGN_LOG2: u8 = 16;
/// For a module's variables together, and for a function's slots together.
const MAX_BYTES: u64 = 1 << 30;
const MAX_GROUP_SIZE: u32 = 1024;
const MAX_RESULTS: usize = 1 << 16;

pub(super) fn check_module(module: &Module) -> Result<(), Error> {
    require!(matches!(module.wave_size, None | Some(32 | 64)), Position::UNKNOWN, "a wave has 32 or 64 lanes");
    let mut total = 0;
    for global in module.globals.values() {
        check_storage(SlotData { size: global.size, align: global.align }, &mut total, global.position)?;
        check_contents(module, global)?;
    }
    let visible = module.functions.values().filter(|it| it.kernel.is_some() || it.linkage != Linkage::Internal);
    let exports = module.globals.values().filter(|global| global.exported);
    let mut names: SmallVec<[(&str, Position); 4]> = visible.map(|it| (&*it.name, it.position)).collect();
    names.extend(exports.map(|global| (&*global.name, global.position)));
    tiny_sort::unstable::sort_by_key(&mut names, |&(name, position)| (name, position.0));
    for (index, &(name, position)) in names.iter().enumerate() {
        require!(!name.is_empty(), position, "a kernel, an import or an export needs a name");
        require!(!name.contains('\0'), position, "the name {name:?} holds a NUL, which an ELF symbol cannot");
        require!(index == 0 || names[index - 1].0 != name, position, "the name {name:?} is exported twice");
        let is_kernel = |name| names.binary_search_by_key(&name, |&(other, _)| other).is_ok();
        require!(!name.strip_suffix(".kd").is_some_and(is_kernel), position, "{name:?} names a kernel's descriptor");
    }
    Ok(())
}

fn check_storage(SlotData { size, align }: SlotData, total: &mut u64, position: Position) -> Result<(), Error> {
    const MAX_ALIGN: u32 = 1 << MAX_ALIGN_LOG2;
    let is_valid = align.is_power_of_two() && align <= MAX_ALIGN;
    require!(is_valid, position, "an alignment is a power of two up to {MAX_ALIGN}, not {align}");
    *total = total.next_multiple_of(align.into()) + u64::from(size);
    if *total > MAX_BYTES { Err(Error::limit(position, "the data is larger than the limit of 1 GiB")) } else { Ok(()) }
}

fn check_contents(module: &Module, global: &GlobalData) -> Result<(), Error> {
    let GlobalData { space, size, position, .. } = *global;
    let is_data = |space| matches!(space, AddressSpace::Global | AddressSpace::Constant);
    require!(is_data(space) || space == AddressSpace::Local, position, "a variable is global, constant or local");
    let is_bare = global.bytes.is_empty() && global.pointer_offsets().next().is_none() && !global.exported;
    require!(is_data(space) || is_bare, position, "a local variable has no contents and cannot be exported");
    require!(global.bytes.len() <= size as usize, position, "the variable has more bytes than its size of {size}");
    let fits = global.pointer_offsets().all(|offset| u64::from(offset) + 8 <= size.into());
    require!(fits, position, "a pointer lies beyond the variable's end");
    let are_functions = global.functions.iter().all(|pointer| module.functions.is_valid(pointer.target));
    require!(are_functions, position, "a pointer in a variable names no function of this module");
    for pointer in &global.pointers {
        let points_to_data = module.globals.get(pointer.target).is_some_and(|target| is_data(target.space));
        require!(points_to_data, position, "a pointer in a variable must point to a global or constant one");
    }
    Ok(())
}

pub(super) fn check_slots(body: &Body) -> Result<(), Error> {
    let mut total = 0;
    body.slots.values().try_for_each(|&slot| check_storage(slot, &mut total, Position::UNKNOWN))
}

/// The body is known to be valid.
pub(super) fn check_signature(function: &Function) -> Result<(), Error> {
    let Function { body, results, position, .. } = function;
    require!(results.iter().all(|&ty| Code::of(ty).is_valid()), *position, "a result has no valid type");
    if results.len() > MAX_RESULTS {
        return Err(Error::limit(*position, format!("a function has at most {MAX_RESULTS} results")));
    }
    if function.linkage == Linkage::Imported {
        let is_empty = body.blocks.len() == 1 && body.insts(Block::ENTRY).is_empty() && body.slots.is_empty();
        require!(
            is_empty && matches!(body[Block::ENTRY].exit, Exit::Unreachable),
            *position,
            "an imported function has no body"
        );
        require!(function.kernel.is_none(), *position, "a kernel cannot be imported");
    }
    let Some(kernel) = &function.kernel else { return Ok(()) };
    require!(results.is_empty(), *position, "a kernel returns nothing");
    let most = kernel.max_group_size;
    require!((1..=MAX_GROUP_SIZE).contains(&most), *position, "a group has 1 to {MAX_GROUP_SIZE} work-items");
    let items = kernel.group_size.into_iter().flatten().fold(1, u32::saturating_mul);
    require!((1..=most).contains(&items), *position, "the group size must be 1 to {most} work-items");
    let params = body.params(Block::ENTRY);
    require!(params.len() == kernel.args.len(), *position, "a kernel describes one argument for each parameter");
    for (&param, arg) in params.iter().zip(&kernel.args) {
        let (ty, position) = (body.ty(param), body[param].position);
        require!(arg.align_log2 < 32, position, "the argument's alignment is too large");
        if let Some(bytes) = arg.in_place {
            let is_pointer = ty == crate::Type::ptr(AddressSpace::Constant);
            require!(is_pointer, position, "an argument that is passed in place is a ptr.constant, not {ty}");
            check_storage(bytes, &mut 0, position)?;
        }
    }
    Ok(())
}
