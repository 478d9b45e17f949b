//! Where each lane of a vector memory or LDS instruction points.

use wavelift_mc::{Family, Flags, Format, ModifierFlags, Operand, Reg};

use super::buffer::Resource;
use super::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::error::{Checked, Problem, Rule, unsupported};
use crate::instruction::{Instruction, vector_reg};
use crate::registers::{LANES, Row, lanes_of};
use crate::scratch::Scratch;
use crate::wave::{Scalar, Wave};

#[derive(Clone, Copy)]
pub enum Location {
    /// Outside a buffer's range.
    Nowhere,
    Global(u64),
    /// Only so many bytes pass a buffer's range check. The others read as zero and are not written.
    Partial(u64, u8),
    Lds(u32),
    /// An offset in the lane's private memory, and the size of its elements.
    Private(u32, u8),
}

pub type Locations = [Location; LANES];

/// The addressing of one instruction.
pub struct Address {
    format: Format,
    family: Family,
    flags: ModifierFlags,
    vector: Operand,
    /// The scalar base, or the resource of a buffer instruction.
    base: Operand,
    /// The scalar offset of a buffer instruction.
    scalar_offset: Scalar,
    /// The bytes that a lane accesses.
    size: u32,
    atomic: bool,
    global: Alignment,
    lds: Alignment,
    private: Alignment,
}

/// The low bits of an address that the hardware ignores, and those that must be zero.
#[derive(Clone, Copy)]
struct Alignment {
    ignored: u64,
    forbidden: u64,
}

impl Alignment {
    fn apply(self, address: u64) -> Checked<u64> {
        if address & self.forbidden != 0 {
            return Err(misaligned(address, self.forbidden + 1));
        }
        Ok(address & !self.ignored)
    }
}

#[cold]
fn misaligned(address: u64, alignment: u64) -> Box<Problem> {
    Rule::Memory.broken(format_args!("the access at {address:#x} must be aligned to {alignment} bytes"))
}

impl Address {
    pub fn new(instruction: &Instruction, size: usize, wgp_mode: bool) -> Checked<Address> {
        let inst = &instruction.inst;
        if inst.mods.flags.intersects(ModifierFlags::GDS | ModifierFlags::TFE) {
            return Err(unsupported("the gds and tfe modifiers"));
        }
        let (family, atomic) = (instruction.family(), instruction.is(Flags::ATOMIC));
        let natural = size.next_power_of_two() as u64;
        let alignment = |unit: u64, unaligned_from: Family, strict: bool| Alignment {
            ignored: if family < unaligned_from { unit - 1 } else { 0 },
            forbidden: if atomic || strict { natural - 1 } else { 0 },
        };
        Ok(Address {
            format: instruction.format,
            family,
            flags: inst.mods.flags,
            vector: inst.src[0],
            base: inst.src[2],
            scalar_offset: Scalar::new(instruction, 3, false),
            size: size as u32,
            atomic,
            global: alignment(natural.min(4), Family::Gfx7, false),
            lds: alignment(natural, Family::Gfx9, wgp_mode && family == Family::Gfx10_1 && size > 4),
            private: alignment(natural.min(4), Family::Gfx9, false),
        })
    }

    /// Finds the location of each live lane. `offset` is the instruction's own, in bytes.
    #[inline(never)]
    pub fn resolve(&self, wave: &Wave, offset: i32, locations: &mut Locations) -> Checked {
        let [low, high] = [0, 1].map(|index| match self.vector {
            Operand::Reg(reg, count) if reg.is_vector() && index < count => wave.row(reg.plus(index.into())),
            _ => &[0; LANES],
        });
        let wide = |lane: usize| u64::from(low[lane]) | u64::from(high[lane]) << 32;
        let base = match self.base {
            Operand::Reg(reg, _) if !reg.is_vector() && reg != Reg::NULL => Some(reg),
            _ => None,
        };
        match self.format {
            Format::Ds => each(wave, locations, |lane| self.ds(wave, low[lane], offset)),
            Format::Global => {
                let base = base.map_or(0, |reg| wave.pair(reg)).wrapping_add_signed(offset.into());
                each(wave, locations, |lane| self.global(base.wrapping_add(wide(lane))))
            }
            Format::Flat => each(wave, locations, |lane| self.flat(wave, wide(lane), offset)),
            Format::Scratch => {
                let base = base.map(|reg| wave.scalar(reg));
                each(wave, locations, |lane| self.scratch(wave, low[lane], base, offset))
            }
            _ => {
                let first = base.ok_or_else(|| Rule::Operand.broken("a buffer access needs a resource"))?;
                let resource = Resource::read(wave, first, self.family);
                each(wave, locations, |lane| self.buffer(wave, &resource, [low, high], lane, offset as u32))
            }
        }
    }

    fn global(&self, address: u64) -> Checked<Location> {
        self.global.apply(address).map(Location::Global)
    }

    fn lds(&self, address: u32) -> Checked<Location> {
        Ok(Location::Lds(self.lds.apply(address.into())? as u32))
    }

    fn private(&self, offset: u32, element: u32) -> Checked<Location> {
        Ok(Location::Private(self.private.apply(offset.into())? as u32, element as u8))
    }

    #[inline(always)]
    fn ds(&self, wave: &Wave, base: u32, offset: i32) -> Checked<Location> {
        let address = base.wrapping_add_signed(offset);
        if self.family < Family::Gfx9 {
            let negative = self.family == Family::Gfx6 && (base as i32) < 0;
            Rule::Memory.require(!negative, "on gfx6, an LDS access fails if its base is negative")?;
            let m0 = wave.scalar(Reg::M0);
            if address.saturating_add(self.size) > m0 {
                return Err(Rule::Memory.broken(format_args!("LDS address {address} is beyond the limit in M0, {m0}")));
            }
        }
        self.lds(address)
    }

    /// The base alone picks the memory.
    #[inline(always)]
    fn flat(&self, wave: &Wave, base: u64, offset: i32) -> Checked<Location> {
        let address = base.wrapping_add_signed(offset.into());
        match (base >> 32) as u32 {
            SHARED_APERTURE => self.lds(address as u32),
            PRIVATE_APERTURE => {
                check_flat_scratch(wave, self.family)?;
                let fits = self.size <= 4 || self.family >= Family::Gfx9;
                Rule::Memory.require(fits, "before gfx9, a flat access of scratch must not be wider than a dword")?;
                self.private(address as u32, 4)
            }
            _ => self.global(address),
        }
    }

    fn scratch(&self, wave: &Wave, vector: u32, scalar: Option<u32>, offset: i32) -> Checked<Location> {
        check_flat_scratch(wave, self.family)?;
        let uniform = scalar.unwrap_or(0).wrapping_add_signed(offset);
        if self.family < Family::Gfx12 {
            let negative = ((vector | scalar.unwrap_or(0)) as i32).is_negative();
            Rule::Memory.require(!negative, "before gfx12, neither register of a scratch address may be negative")?;
            let both = scalar.is_some() && vector_reg(self.vector).is_some();
            let carries = self.family >= Family::Gfx11 && both && vector % 4 + uniform % 4 > 3;
            Rule::Memory.require(!carries, "on gfx11, the parts of a scratch address must not carry out of bit 1")?;
        }
        self.private(vector.wrapping_add(uniform), 4)
    }

    fn buffer(
        &self,
        wave: &Wave,
        resource: &Resource,
        [low, high]: [&Row; 2],
        lane: usize,
        offset: u32,
    ) -> Checked<Location> {
        let base = resource.base + u64::from(wave.read(self.scalar_offset) as u32);
        let has = |flag| self.flags.contains(flag);
        if !resource.has_format {
            let null = resource.records == 0 && !has(ModifierFlags::ADDR64);
            Rule::Memory.require(null, "the buffer resource has no format, which turns the access off")?;
            return Ok(Location::Nowhere);
        }
        if has(ModifierFlags::ADDR64) {
            // The sum wraps as the base does, so that either part may be a negative offset.
            let own = u64::from(low[lane]) | u64::from(high[lane]) << 32;
            return self.global((base + u64::from(offset)).wrapping_add(own) & Resource::ADDRESS_BITS);
        }
        let indexed = has(ModifierFlags::IDXEN);
        let (index, own_offset) = if indexed { (low[lane], high[lane]) } else { (0, low[lane]) };
        let index = index.wrapping_add(if resource.adds_lane { lane as u32 } else { 0 });
        let offset = own_offset.wrapping_add(offset);
        if let Some((element, records)) = resource.swizzle {
            let start = if self.family < Family::Gfx9 { offset & !(self.size.min(4) - 1) } else { offset };
            let within = self.size <= 4 || (start & (element - 1)) + self.size <= element;
            Rule::Memory.require(within, "the access is wider than what is left of a swizzled element")?;
            if Scratch::holds(base) {
                let negative = self.family < Family::Gfx9 && (own_offset as i32) < 0;
                Rule::Memory
                    .require(!negative, "before gfx9, the vector part of a scratch address must not be negative")?;
                let at = (base + resource.position(index, offset)).wrapping_sub(wave.scratch.base);
                let (row, column) = (at >> (element * records).ilog2(), (at >> element.ilog2()) as u32 & (records - 1));
                let own = at < 1 << 38 && column as usize == lane && records as usize == wave.lanes;
                Rule::Memory.require(own, "the address is not in this lane's own scratch memory")?;
                return self.private((row as u32).saturating_mul(element) | at as u32 & (element - 1), element);
            }
        }
        // A wide access is checked dword by dword.
        let room = resource.room(index, offset, indexed);
        Ok(match self.global(base + resource.position(index, offset))? {
            location if room >= self.size => location,
            Location::Global(address) if room >= 4 && !self.atomic => Location::Partial(address, room as u8 & !3),
            _ => Location::Nowhere,
        })
    }
}

#[inline(always)]
fn each(wave: &Wave, locations: &mut Locations, location: impl Fn(usize) -> Checked<Location>) -> Checked {
    for lane in lanes_of(wave.exec()) {
        locations[lane] = location(lane).map_err(|problem| problem.in_lane(lane))?;
    }
    Ok(())
}

/// Scratch and flat instructions find the wave's slot through FLAT_SCRATCH.
fn check_flat_scratch(wave: &Wave, family: Family) -> Checked {
    let Scratch { base, size, .. } = wave.scratch;
    let expected = if family < Family::Gfx9 { u64::from(base as u32 >> 8) << 32 | size as u64 } else { base };
    Rule::Memory
        .require(wave.pair(Reg::FLAT_SCRATCH) == expected, "FLAT_SCRATCH does not describe this wave's scratch memory")
}
