//! Prints a function, valid or not. With `{:+}` each instruction ends in a comment with its position.

use std::fmt::{self, Display, Formatter};

use wavelift_mc::{Extension, Reg};

use super::{EXITS, FILES, FORMS, PAIRS, PSEUDOS, SINGLES, name_of};
use crate::{Class, Edge, Function, Inst, Op, Operand, Operands};

/// One instruction of a function.
struct InstText<'a>(&'a Function, &'a Inst);

/// Writes each item with `write`, and `separator` between them.
fn join<T>(
    f: &mut Formatter,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    mut write: impl FnMut(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        f.write_str(if index == 0 { "" } else { separator })?;
        write(f, item)?;
    }
    Ok(())
}

fn register(f: &mut Formatter, reg: Reg) -> fmt::Result {
    if let Some(name) = name_of(&SINGLES, reg) {
        f.write_str(name)
    } else if let Some(name) = name_of(&PAIRS, Reg(reg.0 & !1)) {
        write!(f, "{name}_{}", if reg.0 & 1 == 0 { "lo" } else { "hi" })
    } else {
        let (first, file) = FILES.into_iter().find(|file| file.0 <= reg).ok_or(fmt::Error)?;
        write!(f, "{file}{}", reg.0 - first.0)
    }
}

impl Function {
    fn write_operand(&self, f: &mut Formatter, operand: Operand) -> fmt::Result {
        if let Some(vreg) = operand.vreg() {
            let class = if self.classes.get(vreg) == Some(&Class::Vector) { 'v' } else { 's' };
            write!(f, "%{class}{}", vreg.as_u32())?;
        }
        match operand {
            Operand::Virt(_) => Ok(()),
            Operand::Fixed(_, reg) => f.write_str(":").and_then(|()| register(f, reg)),
            Operand::Phys(reg) => register(f, reg),
            Operand::Imm(bits) if (-64..=64).contains(&(bits as i32)) => write!(f, "{}", bits as i32),
            Operand::Imm(bits) => write!(f, "{bits:#x}"),
            Operand::Undef => f.write_str("undef"),
        }
    }

    fn write_operands(&self, f: &mut Formatter, operands: Operands, separator: &str) -> fmt::Result {
        join(f, &self[operands], separator, |f, &operand| self.write_operand(f, operand))
    }

    fn write_slot(&self, f: &mut Formatter, slot: Operands) -> fmt::Result {
        let operands = &self[slot];
        if let [Operand::Phys(first), _, ..] = *operands
            && operands.iter().zip(0..).all(|(&operand, index)| operand == Operand::Phys(first.plus(index)))
        {
            if let (Some(name), 2) = (name_of(&PAIRS, first), slot.len) {
                return f.write_str(name);
            } else if first.is_sgpr() || first.is_vector() {
                let file = FILES.into_iter().find(|file| file.0 <= first).ok_or(fmt::Error)?.1;
                return write!(f, "{file}[{}:{}]", first.index(), u32::from(first.index()) + slot.len - 1);
            }
        }
        match *operands {
            [] => f.write_str("_"),
            [operand] => self.write_operand(f, operand),
            _ => f.write_str("[").and_then(|()| self.write_operands(f, slot, " ")).and_then(|()| f.write_str("]")),
        }
    }

    fn write_edges(&self, f: &mut Formatter, word: &str, edges: &[Edge]) -> fmt::Result {
        write!(f, "    {word}{}", if edges.is_empty() { "" } else { " " })?;
        join(f, edges, ", ", |f, edge| {
            write!(f, "{}", edge.target)?;
            if edge.args.len > 0 {
                f.write_str("(")?;
                self.write_operands(f, edge.args, ", ")?;
                f.write_str(")")?;
            }
            Ok(())
        })?;
        writeln!(f)
    }

    fn write_settings(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("function")?;
        write_numbers(
            f,
            &[
                ("reserved_sgprs", self.reserved_sgprs.into()),
                ("reserved_vgprs", self.reserved_vgprs.into()),
                ("max_group_size", self.max_group_size.into()),
                ("max_vgprs", self.max_vgprs.into()),
                ("lds", self.lds_size.into()),
                ("frame", self.frame.size.into()),
            ],
        )?;
        for (key, reg) in [("wave_offset", self.frame.wave_offset), ("flat_scratch_init", self.frame.flat_scratch_init)]
        {
            if let Some(reg) = reg {
                write!(f, " {key}=")?;
                register(f, reg)?;
            }
        }
        if !self.frame.flags.is_empty() {
            let [first, end] = self.frame.lanes.map(i64::from);
            write_numbers(f, &[("first_lane_vgpr", first), ("end_lane_vgpr", end)])?;
            self.frame.flags.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))?;
        }
        writeln!(f, "{}", if self.frame.wide_elements { " wide_elements" } else { "" })
    }
}

/// Writes the settings that are not zero.
fn write_numbers(f: &mut Formatter, settings: &[(&str, i64)]) -> fmt::Result {
    settings.iter().filter(|setting| setting.1 != 0).try_for_each(|(key, value)| write!(f, " {key}={value}"))
}

fn write_modifiers(f: &mut Formatter, inst: &Inst) -> fmt::Result {
    let mods = &inst.mods;
    f.write_str(" !")?;
    write_numbers(
        f,
        &[
            ("imm", mods.imm.into()),
            ("cache", mods.cache.bits().into()),
            ("neg", mods.neg.into()),
            ("abs", mods.abs.into()),
            ("op_sel", mods.op_sel.into()),
            ("op_sel_hi", mods.op_sel_hi.into()),
            ("omod", mods.omod.into()),
            ("object", inst.object.into()),
        ],
    )?;
    for name in mods.flags.iter_names().map(|flag| flag.0).chain(inst.flags.iter_names().map(|flag| flag.0)) {
        write!(f, " {}", name.to_ascii_lowercase())?;
    }
    match mods.extension {
        Extension::None => Ok(()),
        Extension::Sdwa { dst_sel, dst_unused, src_sel: [first, second], sext } => {
            write!(f, " sdwa={dst_sel},{dst_unused},{first},{second},{sext}")
        }
        Extension::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
            write!(f, " dpp={control:#x},{row_mask},{bank_mask},{},{}", u8::from(bound_ctrl), u8::from(fetch_inactive))
        }
        Extension::Dpp8 { lanes: [low, middle, high], fetch_inactive } => {
            write!(f, " dpp8={low},{middle},{high},{}", u8::from(fetch_inactive))
        }
    }
}

impl Display for InstText<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let InstText(function, inst) = *self;
        let slots = |f: &mut Formatter, range: std::ops::Range<usize>| {
            let end = range.clone().rfind(|&slot| inst.slot(slot).len > 0).map_or(0, |slot| slot + 1);
            join(f, range.start..end, ", ", |f, slot| function.write_slot(f, inst.slot(slot)))
        };
        if inst.defs().len > 0 {
            slots(f, 0..Inst::RESULT_SLOTS)?;
            f.write_str(" = ")?;
        }
        match inst.op {
            Op::Real(opcode) => f.write_str(opcode.info().name())?,
            Op::Buffer(opcode, form) => write!(f, "{}.{}", opcode.info().name(), name_of(&FORMS, form).unwrap_or("?"))?,
            Op::Address(symbol) => write!(f, "address.{symbol}")?,
            Op::Call(clobbers) => write!(f, "call.{}.{}", clobbers.last_sgpr, clobbers.last_vgpr)?,
            Op::Drain(kinds) => {
                f.write_str("drain")?;
                kinds.iter_names().try_for_each(|(name, _)| write!(f, ".{}", name.to_ascii_lowercase()))?;
            }
            pseudo => f.write_str(name_of(&PSEUDOS, pseudo).unwrap_or("?"))?,
        }
        if inst.uses().len > 0 {
            f.write_str(" ")?;
            slots(f, Inst::RESULT_SLOTS..inst.ends.len())?;
        }
        if inst.mods != Default::default() || !inst.flags.is_empty() || inst.object != 0 {
            write_modifiers(f, inst)?;
        }
        Ok(())
    }
}

impl Function {
    /// The text of one of the function's instructions.
    pub fn display_inst<'a>(&'a self, inst: &'a Inst) -> impl Display + 'a {
        InstText(self, inst)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_settings(f)?;
        for &block in &self.layout {
            let data = &self.blocks[block];
            write!(f, "{block}:")?;
            write_numbers(f, &[("depth", data.loop_depth.into())])?;
            writeln!(f)?;
            for (class, graph) in [(Class::Scalar, "linear"), (Class::Vector, "logical")] {
                if data[class].params.len > 0 {
                    write!(f, "    params {graph} ")?;
                    self.write_operands(f, data[class].params, ", ")?;
                    writeln!(f)?;
                }
            }
            for inst in &data.insts {
                write!(f, "    {}", InstText(self, inst))?;
                if f.sign_plus() { writeln!(f, " ;@{}", inst.position) } else { writeln!(f) }?;
            }
            if !data[Class::Vector].succs.is_empty() {
                self.write_edges(f, "logical", &data[Class::Vector].succs)?;
            }
            self.write_edges(f, name_of(&EXITS, data.exit).unwrap_or("?"), &data[Class::Scalar].succs)?;
        }
        Ok(())
    }
}
