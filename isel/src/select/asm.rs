//! Inline assembly. It is assembled with stand-in registers, and its instructions then join the others in SSA form, so
//! they get their registers, waits and nops as any do. Code that branches or changes EXEC cannot, and is refused.

use std::fmt::Write;

use wavelift_ir::{Asm, Error, Op, Position, Type, Value};
use wavelift_mc::{self as mc, Extension, Flags, Format, ModifierFlags, Reg, Target, inline_value, op};
use wavelift_mir::{self as mir, BufferForm, Class, Drain, InstFlags};

use super::{MachineValue, Part, Parts, Selection};

/// What an operand of the template stands for.
#[derive(Clone, Copy)]
enum Binding {
    Registers(Reg, u16),
    Constant(i64),
}

/// The register that each physical one of the text has become, by [`Reg`].
type Renaming = Vec<Option<Part>>;

/// The kernel's latest texts with their instructions, since an unrolled loop repeats a few texts thousands of times.
#[derive(Default)]
pub struct Assembled(Vec<(String, Vec<mc::Inst>)>);

impl Assembled {
    const MAX_TEXTS: usize = 16;

    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn get(&mut self, text: String, target: Target) -> Result<Vec<mc::Inst>, Error> {
        if let Some((_, insts)) = self.0.iter().find(|(known, _)| *known == text) {
            return Ok(insts.clone());
        }
        // The assembler lacks macros and some operand forms, so what it refuses may still be valid.
        let insts = mc::parse_instructions(&text, target)
            .map_err(|errors| unsupported(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")))?;
        if self.0.len() == Assembled::MAX_TEXTS {
            self.clear();
        }
        self.0.push((text, insts.clone()));
        Ok(insts)
    }
}

impl Selection<'_> {
    /// Defines `value` as all the outputs, one after the other.
    pub(super) fn inline_asm(&mut self, value: Value, asm: Asm) -> Result<(), Error> {
        self.func.has_assembly = true;
        let outputs = self.expand_asm(value, asm).map_err(|mut error| {
            error.position = self.body[value].position;
            error.message = format!("in inline assembly: {error}").into();
            error
        })?;
        self.define_tuple(value, &outputs);
        Ok(())
    }

    pub(super) fn asm_result(&mut self, value: Value, call: Value, index: u16) {
        let start: u32 = match self.body[call].op {
            Op::Asm(asm) => self.input.module.asms[asm].results[..index.into()].iter().map(|ty| ty.dwords()).sum(),
            // The halves of a matrix product.
            _ => u32::from(index) * self.body.ty(value).dwords(),
        };
        let parts = self.parts(call);
        self.define_tuple(value, &parts[start as usize..][..self.body.ty(value).dwords() as usize]);
    }

    fn expand_asm(&mut self, value: Value, asm: Asm) -> Result<Parts, Error> {
        let (data, args) = (&self.input.module.asms[asm], self.body.args(value));
        let constraints = || data.constraints.split(',').filter(|it| !it.is_empty());
        let operands: Vec<&str> = constraints().filter(|it| !it.starts_with('~')).collect();
        let types: Vec<Type> = data.results.iter().copied().chain(args.iter().map(|&arg| self.body.ty(arg))).collect();
        let outputs = data.results.len();
        if operands.len() != types.len() || operands.iter().take_while(|it| it.starts_with('=')).count() != outputs {
            return Err(Error::new(
                Position::UNKNOWN,
                format!("the constraints `{}` do not match the operands", data.constraints),
            ));
        }
        if types.contains(&Type::I1) {
            return Err(unsupported("an `i1` operand is not supported".into()));
        }
        let mut taken = vec![false; Reg::COUNT];
        for (first, count) in constraints().filter_map(named_registers) {
            taken[first.0.into()..][..count.into()].fill(true);
        }

        self.drain(Drain::empty());
        let (mut bindings, mut renaming) = (Vec::new(), vec![None; Reg::COUNT]);
        for (index, (constraint, ty)) in operands.iter().zip(&types).enumerate() {
            let input = index.checked_sub(outputs).map(|input| args[input]);
            let constant =
                input.and_then(|it| self.body.as_const(it)).map(|it| wavelift_ir::eval::sign_extend(it, ty.bits()));
            let binding = bind(constraint, ty.dwords() as u16, constant, &bindings, &mut taken)?;
            if let (Binding::Registers(first, count), Some(input)) = (binding, input) {
                for (reg, part) in (first.0..first.0 + count).zip(self.parts(input)) {
                    // As in LLVM, a value that differs between lanes gives an SGPR operand its first lane's.
                    let part = if first.is_vector() {
                        self.new_vector_part(part)
                    } else {
                        self.in_sgprs(MachineValue::one(part)).part()
                    };
                    renaming[usize::from(reg)] = Some(part);
                }
            }
            bindings.push(binding);
        }
        let insts = self.state.assembled.get(substitute(&data.text, &bindings)?, self.target)?;
        for inst in &insts {
            self.adopt(inst, &mut renaming)
                .map_err(|why| unsupported(format!("`{}` {why}", inst.display(self.target))))?;
        }
        let writes_m0 = |inst: &mc::Inst| inst.dst.contains(&mc::Operand::Reg(Reg::M0, 1));
        if self.target.bounds_lds_with_m0() && insts.iter().any(writes_m0) {
            self.lift_lds_bound();
        }
        self.drain(Drain::empty());

        let registers = bindings[..outputs].iter().flat_map(|binding| match *binding {
            Binding::Registers(first, count) => first.0..first.0 + count,
            Binding::Constant(_) => 0..0,
        });
        Ok(registers.map(|reg| renaming[usize::from(reg)].unwrap_or(Part::imm(0))).collect())
    }

    /// Appends a real instruction, with virtual registers for its own.
    fn adopt(&mut self, inst: &mc::Inst, renaming: &mut Renaming) -> Result<(), &'static str> {
        let info = inst.opcode.info();
        let writes_exec =
            inst.dst.iter().any(|dst| matches!(*dst, mc::Operand::Reg(reg, _) if reg.0 & !1 == Reg::EXEC.0));
        if writes_exec || info.flags.intersects(Flags::BRANCH | Flags::WRITES_EXEC) {
            return Err("changes which lanes or instructions run, which is not supported");
        }
        let mut sources = <[Parts; 4]>::default();
        for ((source, &operand), ty) in sources.iter_mut().zip(&inst.src).zip(&info.src) {
            let dwords = usize::from(ty.dwords_on(self.target)).clamp(1, 2);
            *source = match operand {
                mc::Operand::None => continue,
                mc::Operand::Reg(first, count) => self.rename(first, count, renaming, false)?,
                mc::Operand::Inline(code) => {
                    MachineValue::constant(inline_value(code, ty.value, self.target), dwords).parts()
                }
                mc::Operand::Literal => {
                    let shift = if ty.value == mc::ValueType::F64 { 32 } else { 0 };
                    MachineValue::constant(u64::from(inst.literal) << shift, dwords).parts()
                }
            };
        }
        match (inst.mods.extension, inst.dst[0]) {
            (Extension::Dpp { .. }, mc::Operand::Reg(dst, 1)) if dst.is_vector() && sources[2].is_empty() => {
                sources[2] = self.rename(dst, 1, renaming, false)?;
            }
            (Extension::None | Extension::Sdwa { dst_unused: 0 | 1, .. }, _) if inst.mods.op_sel & 8 == 0 => {}
            _ => return Err("keeps part of its destination in a way that is not supported"),
        }
        let mut results = <[Parts; 2]>::default();
        for (result, &operand) in results.iter_mut().zip(&inst.dst) {
            if let mc::Operand::Reg(first, count) = operand {
                *result = self.rename(first, count, renaming, true)?;
            }
        }
        let op = match info.format {
            Format::Mubuf if !sources[2].is_empty() => mir::Op::Buffer(inst.opcode, buffer_form(inst.mods.flags)),
            _ => mir::Op::Real(inst.opcode),
        };
        let adopted = self.push_slots(op, results.each_ref().map(|it| &**it), &sources.each_ref().map(|it| &**it));
        adopted.mods = inst.mods;
        adopted.flags.set(InstFlags::ORDERED, !info.format.is_valu() && !info.format.is_salu());
        adopted.flags.set(InstFlags::EARLY_CLOBBER, matches!(inst.opcode, op::V_MAD_U64_U32 | op::V_MAD_I64_I32));
        Ok(())
    }

    fn rename(
        &mut self,
        first: Reg,
        count: u8,
        renaming: &mut Renaming,
        is_result: bool,
    ) -> Result<Parts, &'static str> {
        if first.is_agpr() {
            return Err("names an AGPR, which is not supported");
        }
        let class = if first.is_vector() { Class::Vector } else { Class::Scalar };
        let rename = |reg: Reg| {
            let is_vcc = reg.0 & !1 == Reg::VCC.0;
            if !(reg.is_vector() || reg.is_sgpr() || is_vcc) {
                return Part::physical(reg);
            }
            let part = match renaming[usize::from(reg.0)] {
                _ if is_result => self.new_part(class),
                Some(part) => part,
                None => self.move_all(class, MachineValue::ZERO).part(),
            };
            renaming[usize::from(reg.0)] = Some(part);
            // The short encodings have no other way to name a mask.
            if is_vcc { part.fixed(reg) } else { part }
        };
        Ok((0..count.into()).map(|index| first.plus(index)).map(rename).collect())
    }
}

/// [`Selection::inline_asm`] adds the position.
fn unsupported(message: String) -> Error {
    Error::unsupported(Position::UNKNOWN, message)
}

fn buffer_form(flags: ModifierFlags) -> BufferForm {
    match (flags.contains(ModifierFlags::IDXEN), flags.contains(ModifierFlags::OFFEN)) {
        _ if flags.contains(ModifierFlags::ADDR64) => BufferForm::Addr64,
        (false, false) => BufferForm::Offset,
        (false, true) => BufferForm::Offen,
        (true, false) => BufferForm::Idxen,
        (true, true) => BufferForm::Bothen,
    }
}

/// The registers of a constraint such as `={v3}`, `{s[4:5]}` or `~{vcc}`.
fn named_registers(constraint: &str) -> Option<(Reg, u16)> {
    let name = constraint.trim_start_matches(['=', '&', '~']).strip_prefix('{')?.strip_suffix('}')?;
    let (file, size, numbers) = match name {
        "vcc" => return Some((Reg::VCC, 2)),
        "vcc_lo" => return Some((Reg::VCC, 1)),
        _ if name.starts_with('v') => (Reg::vgpr(0), 256, &name[1..]),
        _ => (Reg::sgpr(0), Reg::VCC.0, name.strip_prefix('s')?),
    };
    let numbers = numbers.trim_start_matches('[').trim_end_matches(']');
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last && last < size).then(|| (file.plus(first), last - first + 1))
}

fn bind(
    constraint: &str,
    dwords: u16,
    constant: Option<i64>,
    earlier: &[Binding],
    taken: &mut [bool],
) -> Result<Binding, Error> {
    let letters = constraint.trim_start_matches(['=', '&']);
    let refuse =
        || unsupported(format!("the constraint `{constraint}` is not supported, or does not suit its operand"));
    if letters.starts_with('{') {
        return named_registers(letters)
            .filter(|it| it.1 == dwords)
            .map(|it| Binding::Registers(it.0, it.1))
            .ok_or_else(refuse);
    }
    if let Ok(output) = letters.parse::<usize>() {
        let fits = |binding: &&Binding| matches!(binding, Binding::Registers(_, count) if *count == dwords);
        return earlier.get(output).filter(fits).copied().ok_or_else(refuse);
    }
    let (file, size) = match constant {
        Some(constant) if letters.contains(['i', 'n', 'I', 'J', 'A', 'B', 'C']) => {
            return Ok(Binding::Constant(constant));
        }
        _ if letters.contains('v') => (Reg::vgpr(0), 256),
        _ if letters.contains(['s', 'r']) => (Reg::sgpr(0), 96),
        _ => return Err(refuse()),
    };
    // From the top down, since text that names registers itself tends to name low ones.
    let starts = (0..=size - dwords).step_by(if dwords > 2 { 4 } else { dwords.into() }).rev();
    let span = |first: Reg| usize::from(first.0)..usize::from(first.0 + dwords);
    let first = starts.map(|start| file.plus(start)).find(|&first| !taken[span(first)].contains(&true));
    let first =
        first.ok_or_else(|| Error::limit(Position::UNKNOWN, "its operands need more registers than there are"))?;
    taken[span(first)].fill(true);
    Ok(Binding::Registers(first, dwords))
}

/// The template with each `$N` or `${N}` replaced.
fn substitute(template: &str, bindings: &[Binding]) -> Result<String, Error> {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        text += before;
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let number;
        (number, rest) = after.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(after.split_at(digits));
        let _ = match number.parse().ok().and_then(|number: usize| bindings.get(number)) {
            Some(Binding::Constant(constant)) => write!(text, "{constant}"),
            Some(Binding::Registers(Reg::VCC, count)) => write!(text, "{}", if *count == 1 { "vcc_lo" } else { "vcc" }),
            Some(Binding::Registers(first, count)) => {
                let file = if first.is_vector() { 'v' } else { 's' };
                write!(text, "{file}[{}:{}]", first.index(), first.index() + count - 1)
            }
            // LLVM's `$$`, `${:uid}` and `${0:modifier}` come here.
            None if number.parse::<usize>().is_err() => {
                return Err(unsupported("only `$N` and `${N}` are supported".into()));
            }
            None => return Err(Error::new(Position::UNKNOWN, format!("`${number}` names no operand"))),
        };
    }
    Ok(text + rest)
}
