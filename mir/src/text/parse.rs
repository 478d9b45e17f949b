//! Parses a function. Whether it is valid is for the verifier to say.

use cranelift_entity::EntityRef;
use wavelift_mc::{CachePolicy, Extension, ModifierFlags, Opcode, Reg};

use super::{EXITS, FILES, FORMS, PAIRS, PSEUDOS, SINGLES, named};
use crate::{Block, Class, Drain, Function, Inst, InstFlags, Op, Operand, Operands, VReg};

/// The highest number of a block or a virtual register, so that a short text cannot ask for much memory.
const MAX_NUMBER: usize = 1 << 20;

/// Why a text is not machine IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line at fault.
    pub line: usize,
    /// What is wrong.
    pub message: String,
}

type Parsed<T> = Result<T, String>;

/// Reads the text that a [`Function`] prints as.
pub fn parse(text: &str) -> Result<Function, ParseError> {
    let mut function = Function::default();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let line = line.split(';').next().unwrap_or_default().trim();
        parse_line(&mut function, line).map_err(|message| ParseError { line: number, message })?;
    }
    Ok(function)
}

fn expected(what: &str, found: &str) -> String {
    format!("expected {what}, found `{found}`")
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// The items between the commas that are outside parentheses.
fn list(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let is_separator = move |c| {
        inside = c == '(' || inside && c != ')';
        c == ',' && !inside
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
}

fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")))
}

fn number<T: TryFrom<i64>>(text: &str) -> Parsed<T> {
    let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16));
    value.ok().and_then(|value| value.try_into().ok()).ok_or_else(|| expected("a number in range", text))
}

fn entity<E: EntityRef>(digits: &str) -> Parsed<E> {
    let index = Some(number(digits)?).filter(|&index| index <= MAX_NUMBER);
    index.map(E::new).ok_or_else(|| expected(&format!("a number up to {MAX_NUMBER}"), digits))
}

fn register(text: &str) -> Parsed<Reg> {
    let half = |suffix, index| Some(named(&PAIRS, text.strip_suffix(suffix)?)?.plus(index));
    let numbered = || {
        let (file, index) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        Some(named(&FILES, file)?.plus(index.parse::<u8>().ok()?.into()))
    };
    let reg = named(&SINGLES, text).or_else(|| half("_lo", 0)).or_else(|| half("_hi", 1)).or_else(numbered);
    reg.ok_or_else(|| expected("an operand", text))
}

fn parse_line(function: &mut Function, line: &str) -> Parsed<()> {
    let (word, rest) = first_word(line);
    if word.is_empty() {
        return Ok(());
    } else if word == "function" {
        return function_settings(function, rest);
    } else if let Some(label) = word.strip_suffix(':') {
        let block = block(function, label)?;
        function.layout.push(block);
        if let Some(depth) = rest.strip_prefix("depth=") {
            function.blocks[block].loop_depth = number(depth)?;
        } else if !rest.is_empty() {
            return Err(expected("`depth=`", rest));
        }
        return Ok(());
    }
    let &current = function.layout.last().ok_or_else(|| expected("a block's label", word))?;
    if let Some(exit) = named(&EXITS, word) {
        function.blocks[current].exit = exit;
        edges(function, Class::Scalar, current, rest)?;
    } else if word == "logical" {
        edges(function, Class::Vector, current, rest)?;
    } else if word == "params" {
        let (graph, params) = first_word(rest);
        let class = named(&[(Class::Scalar, "linear"), (Class::Vector, "logical")], graph);
        let class = class.ok_or_else(|| expected("`linear` or `logical`", graph))?;
        function.blocks[current][class].params = operand_list(function, params)?;
    } else {
        let inst = instruction(function, line)?;
        function.blocks[current].insts.push(inst);
    }
    Ok(())
}

fn function_settings(function: &mut Function, text: &str) -> Parsed<()> {
    for (key, value) in settings(text) {
        match key {
            "reserved_vgprs" => function.reserved_vgprs = number(value)?,
            "reserved_sgprs" => function.reserved_sgprs = number(value)?,
            "max_group_size" => function.max_group_size = number(value)?,
            "max_vgprs" => function.max_vgprs = number(value)?,
            "lds" => function.lds_size = number(value)?,
            "frame" => function.frame.size = number(value)?,
            "wave_offset" => function.frame.wave_offset = Some(register(value)?),
            "flat_scratch_init" => function.frame.flat_scratch_init = Some(register(value)?),
            "wide_elements" => function.frame.wide_elements = true,
            "first_lane_vgpr" => function.frame.lanes[0] = number(value)?,
            "end_lane_vgpr" => function.frame.lanes[1] = number(value)?,
            _ if let Some(flag) = crate::FrameFlags::from_name(&key.to_ascii_uppercase()) => {
                function.frame.flags |= flag
            }
            _ => return Err(expected("a setting of the function", key)),
        }
    }
    Ok(())
}

fn block(function: &mut Function, name: &str) -> Parsed<Block> {
    let block = entity(name.strip_prefix("block").ok_or_else(|| expected("a block", name))?)?;
    while !function.blocks.is_valid(block) {
        function.add_block();
    }
    Ok(block)
}

fn edges(function: &mut Function, class: Class, from: Block, text: &str) -> Parsed<()> {
    for edge in list(text) {
        let (name, args) = edge.strip_suffix(')').and_then(|edge| edge.split_once('(')).unwrap_or((edge, ""));
        let (target, args) = (block(function, name)?, operand_list(function, args)?);
        function.link(class, from, target, args);
    }
    Ok(())
}

fn operand(function: &mut Function, text: &str) -> Parsed<Operand> {
    let (name, fixed) = text.split_once(':').map_or((text, None), |(name, reg)| (name, Some(reg)));
    let (class, digits) = match name.split_at_checked(2) {
        Some(("%s", digits)) => (Class::Scalar, digits),
        Some(("%v", digits)) => (Class::Vector, digits),
        _ if text == "undef" => return Ok(Operand::Undef),
        _ if text.starts_with('-') => return number::<i32>(text).map(|value| Operand::Imm(value as u32)),
        _ if text.starts_with(|c: char| c.is_ascii_digit()) => return number(text).map(Operand::Imm),
        _ => return register(text).map(Operand::Phys),
    };
    let vreg: VReg = entity(digits)?;
    while !function.classes.is_valid(vreg) {
        function.classes.push(class);
    }
    function.classes[vreg] = class;
    Ok(match fixed {
        Some(reg) => Operand::Fixed(vreg, register(reg)?),
        None => Operand::Virt(vreg),
    })
}

fn operand_list(function: &mut Function, text: &str) -> Parsed<Operands> {
    let operands = list(text).map(|item| operand(function, item)).collect::<Parsed<Vec<_>>>()?;
    Ok(function.add_operands(&operands))
}

fn slot(function: &mut Function, text: &str) -> Parsed<Vec<Operand>> {
    let run = |first: Reg, last: Reg| (first.0..=last.0).map(|number| Operand::Phys(Reg(number))).collect();
    if let Some(first) = named(&PAIRS, text) {
        return Ok(run(first, first.plus(1)));
    }
    match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some(("", items)) => items.split_whitespace().map(|item| operand(function, item)).collect(),
        Some((file, range)) => {
            let (first, last) = range.split_once(':').ok_or_else(|| expected("a range of registers", text))?;
            Ok(run(register(&[file, first].concat())?, register(&[file, last].concat())?))
        }
        None if text == "_" => Ok(Vec::new()),
        None => Ok(vec![operand(function, text)?]),
    }
}

fn operation(text: &str) -> Parsed<Op> {
    let (name, suffix) = text.split_once('.').unwrap_or((text, ""));
    let op = match name {
        "address" => Some(Op::Address(number(suffix)?)),
        "call" => match suffix.split_once('.') {
            Some((sgpr, vgpr)) => {
                Some(Op::Call(crate::Clobbers { last_sgpr: number(sgpr)?, last_vgpr: number(vgpr)? }))
            }
            None => None,
        },
        "drain" => {
            let kinds = suffix.split_terminator('.').map(|kind| Drain::from_name(&kind.to_ascii_uppercase()));
            kinds.collect::<Option<Drain>>().map(Op::Drain)
        }
        _ if suffix.is_empty() => named(&PSEUDOS, name).or_else(|| Opcode::from_name(name).map(Op::Real)),
        _ => Opcode::from_name(name).zip(named(&FORMS, suffix)).map(|(opcode, form)| Op::Buffer(opcode, form)),
    };
    op.ok_or_else(|| expected("an operation", text))
}

fn instruction(function: &mut Function, line: &str) -> Parsed<Inst> {
    let (line, modifiers) = line.split_once('!').unwrap_or((line, ""));
    let (results, line) = line.split_once('=').unwrap_or(("", line));
    let (name, sources) = first_word(line.trim());
    let mut slots = |text| list(text).map(|item| slot(function, item)).collect::<Parsed<Vec<_>>>();
    let (results, sources) = (slots(results)?, slots(sources)?);
    if results.len() > 2 || sources.len() > 4 || results.iter().chain(&sources).flatten().count() > u8::MAX.into() {
        return Err("too many operands".into());
    }
    let [results, sources] = [&results, &sources].map(|slots| slots.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let mut inst = function.new_inst(operation(name)?, &results, &sources);
    settings(modifiers).try_for_each(|(key, value)| modifier(&mut inst, key, value))?;
    Ok(inst)
}

fn modifier(inst: &mut Inst, key: &str, value: &str) -> Parsed<()> {
    let mods = &mut inst.mods;
    let field = |index| value.split(',').nth(index).unwrap_or_default();
    let byte = |index| number::<u8>(field(index));
    match key {
        "imm" => mods.imm = number(value)?,
        "cache" => mods.cache = CachePolicy::from_bits_retain(number(value)?),
        "neg" => mods.neg = number(value)?,
        "abs" => mods.abs = number(value)?,
        "op_sel" => mods.op_sel = number(value)?,
        "op_sel_hi" => mods.op_sel_hi = number(value)?,
        "omod" => mods.omod = number(value)?,
        "object" => inst.object = number(value)?,
        "sdwa" => {
            let src_sel = [byte(2)?, byte(3)?];
            mods.extension = Extension::Sdwa { dst_sel: byte(0)?, dst_unused: byte(1)?, src_sel, sext: byte(4)? };
        }
        "dpp" => {
            mods.extension = Extension::Dpp {
                control: number(field(0))?,
                row_mask: byte(1)?,
                bank_mask: byte(2)?,
                bound_ctrl: byte(3)? != 0,
                fetch_inactive: byte(4)? != 0,
            };
        }
        "dpp8" => {
            mods.extension = Extension::Dpp8 { lanes: [byte(0)?, byte(1)?, byte(2)?], fetch_inactive: byte(3)? != 0 };
        }
        _ => {
            match (ModifierFlags::from_name(&key.to_ascii_uppercase()), InstFlags::from_name(&key.to_ascii_uppercase()))
            {
                (Some(flag), _) => mods.flags |= flag,
                (_, Some(flag)) => inst.flags |= flag,
                _ => return Err(expected("a modifier", key)),
            }
        }
    }
    Ok(())
}
