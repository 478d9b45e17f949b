//! Writes `.wir` text. It copes with invalid bodies, so that a broken pass's work can be seen.
//!
//! Values are numbered in order of appearance. With `{:#}` they keep their own numbers instead. With `{:+}`
//! each instruction ends in a comment with its position.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashSet;

use super::attributes::{self, Visitor, Writer};
use super::literal::{implied_type, named_type, write_literal};
use crate::*;

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let symbols = Labels::new(self);
        let setting = |name, is_on| format!("{name} {}", if is_on { "on" } else { "off" });
        let settings = [
            self.processor.as_ref().map(|processor| format!("processor {processor:?}")),
            self.wave_size.map(|size| format!("wave_size {size}")),
            self.fixed_target.then(|| "fixed_target".into()),
            self.xnack.map(|is_on| setting("xnack", is_on)),
            self.sramecc.map(|is_on| setting("sramecc", is_on)),
            self.unoptimised.then(|| "unoptimised".into()),
        ];
        let formats = self.printf_formats.iter().map(|format| format!("printf_format {format:?}"));
        let mut has_heading = !self.globals.is_empty();
        for line in settings.into_iter().flatten().chain(formats) {
            writeln!(f, "{line}")?;
            has_heading = true;
        }
        for constant in &self.specializations {
            let mut list = Writer::default();
            attributes::specialization(&mut list, &mut constant.clone());
            writeln!(f, "specialization{list}")?;
            has_heading = true;
        }
        for global in self.globals.keys() {
            write_global(f, &symbols, global)?;
        }
        for (func, function) in self.functions.iter() {
            if has_heading || func.index() > 0 {
                writeln!(f)?;
            }
            write_function(f, &symbols, function, &symbols.functions[func], &function.body)?;
        }
        Ok(())
    }
}

/// Without its module, a body shows the functions and variables that it uses by number.
impl Display for Body {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = Function { name: "body".into(), ..Function::default() };
        write_function(f, &Labels::new(&Module::default()), &function, "body", self)
    }
}

fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
}

fn symbol(label: &str) -> impl Display {
    fmt::from_fn(move |f| if is_identifier(label) { write!(f, "@{label}") } else { write!(f, "@{label:?}") })
}

/// A label of its own for each function and variable, whose names need not differ.
pub struct Labels<'a> {
    module: &'a Module,
    functions: SecondaryMap<Func, String>,
    globals: SecondaryMap<Global, String>,
}

impl Labels<'_> {
    /// Takes a walk over the module, so keep them to print many of its functions.
    pub fn new(module: &Module) -> Labels<'_> {
        let mut taken = HashSet::new();
        let mut unique = |name: &str| {
            let mut label = name.to_owned();
            while !taken.insert(label.clone()) {
                label = format!("{label}.{}", taken.len());
            }
            label
        };
        let functions = module.functions.iter().map(|(func, data)| (func, unique(&data.name))).collect();
        let globals = module.globals.iter().map(|(global, data)| (global, unique(&data.name))).collect();
        Labels { module, functions, globals }
    }

    /// The text of a function with another body, such as a copy that passes are working on.
    pub fn display_body(&self, func: Func, body: &Body) -> impl Display {
        fmt::from_fn(move |f| write_function(f, self, &self.module.functions[func], &self.functions[func], body))
    }

    fn function(&self, func: Func) -> String {
        if self.module.functions.is_valid(func) {
            symbol(&self.functions[func]).to_string()
        } else {
            format!("@{func}")
        }
    }

    fn global(&self, global: Global) -> String {
        if self.module.globals.is_valid(global) {
            symbol(&self.globals[global]).to_string()
        } else {
            format!("@{global}")
        }
    }
}

fn write_global(f: &mut Formatter<'_>, symbols: &Labels, global: Global) -> fmt::Result {
    let data = &symbols.module.globals[global];
    let mut list = Writer::default();
    list.string("name", &mut data.name.clone(), &symbols.globals[global]);
    attributes::storage(&mut list, &mut { data.size }, &mut { data.align });
    list.flag("exported", &mut { data.exported });
    write!(f, "{} {}{list}", data.space.name(), symbols.global(global))?;
    if data.bytes.is_empty() && data.pointer_offsets().next().is_none() {
        return writeln!(f);
    }
    writeln!(f, " {{")?;
    for line in data.bytes.chunks(32) {
        let hex = |word: &[u8]| word.iter().map(|byte| format!("{byte:02x}")).collect();
        writeln!(f, "    bytes \"{}\"", line.chunks(4).map(hex).collect::<Vec<String>>().join(" "))?;
    }
    for pointer in &data.pointers {
        let mut list = Writer::default();
        list.number("addend", &mut { pointer.addend }, 0);
        writeln!(f, "    pointer {} = {}{list}", pointer.offset, symbols.global(pointer.target))?;
    }
    for pointer in &data.functions {
        writeln!(f, "    pointer {} = {}", pointer.offset, symbols.function(pointer.target))?;
    }
    writeln!(f, "}}")
}

fn write_function(
    f: &mut Formatter<'_>,
    symbols: &Labels,
    function: &Function,
    label: &str,
    body: &Body,
) -> fmt::Result {
    let args = function.kernel.as_ref().map_or(&[][..], |kernel| &kernel.args);
    let printer = Printer::new(symbols, body, args, f.alternate());
    write!(f, "{} {}(", if function.kernel.is_some() { "kernel" } else { "function" }, symbol(label))?;
    if !body.blocks.is_empty() {
        printer.params(f, Block::ENTRY, args)?;
    }
    let mut list = Writer::default();
    list.string("name", &mut function.name.clone(), label);
    attributes::function(&mut list, &mut { function.linkage }, &mut { function.effects }, &mut { function.inlining });
    if let Some(kernel) = &function.kernel {
        attributes::kernel(&mut list, &mut kernel.clone());
    }
    write!(f, "){}{list}", result_types(&function.results))?;
    if function.linkage == Linkage::Imported {
        return writeln!(f);
    }
    writeln!(f, " {{")?;
    for (slot, &(mut data)) in body.slots.iter() {
        let mut list = Writer::default();
        attributes::storage(&mut list, &mut data.size, &mut data.align);
        writeln!(f, "    slot ${}{list}", slot.index())?;
    }
    for block in body.blocks.keys() {
        printer.block(f, block, &function.results)?;
    }
    writeln!(f, "}}")
}

fn result_types(types: &[Type]) -> impl Display {
    fmt::from_fn(move |f| {
        types.iter().enumerate().try_for_each(|(index, ty)| write!(f, "{} {ty}", if index == 0 { " ->" } else { "," }))
    })
}

fn write_position(f: &mut Formatter<'_>, position: Position) -> fmt::Result {
    if f.sign_plus() { write!(f, " ;@{}", position.0) } else { Ok(()) }
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

struct Printer<'a> {
    symbols: &'a Labels<'a>,
    body: &'a Body,
    /// Empty for values that nothing can refer to.
    labels: SecondaryMap<Value, String>,
    /// For each call, how many `Result`s after it are written as its own results.
    own_results: SecondaryMap<Value, usize>,
}

impl<'a> Printer<'a> {
    fn new(symbols: &'a Labels, body: &'a Body, args: &[KernelArg], own_numbers: bool) -> Printer<'a> {
        let mut printer = Printer { symbols, body, labels: SecondaryMap::new(), own_results: SecondaryMap::new() };
        let mut uses = SecondaryMap::<Value, usize>::new();
        for value in body.blocks.keys().flat_map(|block| valid(body, body.insts(block))) {
            valid(body, body.args(value)).for_each(|arg| uses[arg] += 1);
        }
        let (mut numbers, mut taken) = (0usize.., HashSet::new());
        for block in body.blocks.keys() {
            let (params, insts) = (body.params(block), body.insts(block));
            for (index, value) in valid(body, params).chain(valid(body, insts)).enumerate() {
                let own_results = printer.results_after(value, &insts[(index + 1).saturating_sub(params.len())..]);
                printer.own_results[value] = if own_results == uses[value] { own_results } else { 0 };
                if body.ty(value) == Type::VOID && uses[value] == printer.own_results[value] {
                    continue;
                }
                let name = args.get(index).filter(|_| block == Block::ENTRY && index < params.len() && !own_numbers);
                printer.labels[value] = match name.map(|arg| &arg.name) {
                    Some(name) if is_identifier(name) && !name.as_bytes()[0].is_ascii_digit() && taken.insert(name) => {
                        name.clone()
                    }
                    _ if own_numbers => value.index().to_string(),
                    _ => numbers.next().unwrap_or_default().to_string(),
                };
            }
        }
        printer
    }

    /// How many instructions at the start of `following` pick the results of a call in order.
    fn results_after(&self, call: Value, following: &[Value]) -> usize {
        let body = self.body;
        let picks = |&(index, &value): &(usize, &Value)| {
            body.insts.get(value).is_some_and(|inst| inst.flags.is_empty() && inst.ty != Type::VOID)
                && body.view(value) == (Op::Result(index as u16), &[call])
        };
        let count = || following.iter().enumerate().take_while(picks).count();
        match body[call].op {
            Op::Call(_) => count(),
            // Elsewhere the results also declare what the instruction gives, so all must be there.
            op if self.symbols.module.results_of(op).is_some_and(|results| results.len() == count()) => count(),
            _ => 0,
        }
    }

    fn definition(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        self.operand(f, value, None)?;
        match self.body.insts.get(value) {
            Some(inst) if inst.ty != Type::VOID => write!(f, ": {}", inst.ty),
            _ => Ok(()),
        }
    }

    fn params(&self, f: &mut Formatter<'_>, block: Block, args: &[KernelArg]) -> fmt::Result {
        for (index, &param) in self.body.params(block).iter().enumerate() {
            f.write_str(separator(index))?;
            self.definition(f, param)?;
            if let Some(arg) = args.get(index) {
                let mut list = Writer::default();
                attributes::kernel_arg(&mut list, &mut arg.clone(), &self.labels[param]);
                write!(f, "{list}")?;
            }
        }
        Ok(())
    }

    fn operand(&self, f: &mut Formatter<'_>, value: Value, implied: Option<Type>) -> fmt::Result {
        match self.body.insts.get(value) {
            _ if !self.labels[value].is_empty() => write!(f, "%{}", self.labels[value]),
            Some(&Inst { op: op @ (Op::Const(_) | Op::Undef), ty, .. }) => {
                if implied != Some(ty) {
                    write!(f, "{ty} ")?;
                }
                if let Op::Const(bits) = op { write_literal(f, ty, bits) } else { f.write_str("undef") }
            }
            _ => write!(f, "%missing.{}", value.index()),
        }
    }

    fn operands(
        &self,
        f: &mut Formatter<'_>,
        values: &[Value],
        implied: impl Fn(usize) -> Option<Type>,
    ) -> fmt::Result {
        values.iter().enumerate().try_for_each(|(index, &value)| {
            f.write_str(separator(index))?;
            self.operand(f, value, implied(index))
        })
    }

    fn block(&self, f: &mut Formatter<'_>, block: Block, results: &[Type]) -> fmt::Result {
        if block != Block::ENTRY && self.body.params(block).is_empty() {
            writeln!(f, "{block}:")?;
        } else if block != Block::ENTRY {
            write!(f, "{block}(")?;
            self.params(f, block, &[])?;
            writeln!(f, "):")?;
        }
        let mut insts = self.body.insts(block);
        while let Some((&value, following)) = insts.split_first() {
            let own_results;
            (own_results, insts) = following.split_at(self.own_results[value].min(following.len()));
            f.write_str("    ")?;
            if self.body.insts.is_valid(value) {
                self.instruction(f, value, own_results)?;
                write_position(f, self.body[value].position)?;
            } else {
                self.operand(f, value, None)?;
            }
            writeln!(f)?;
        }
        f.write_str("    ")?;
        self.exit(f, block, results)?;
        write_position(f, self.body[block].position)?;
        writeln!(f)
    }

    fn instruction(&self, f: &mut Formatter<'_>, value: Value, own_results: &[Value]) -> fmt::Result {
        let (body, Inst { mut op, ty, mut flags, .. }) = (self.body, self.body[value]);
        let defined = if self.labels[value].is_empty() { own_results } else { &[value] };
        for (index, &value) in defined.iter().enumerate() {
            f.write_str(separator(index))?;
            self.definition(f, value)?;
        }
        let prefix = if matches!(op, Op::Intrinsic(_)) { Intrinsic::PREFIX } else { "" };
        write!(f, "{}{prefix}{}", if defined.is_empty() { "" } else { " = " }, op.mnemonic())?;
        let mut args = body.args(value);
        let asm = if let Op::Asm(asm) = op { self.symbols.module.asms.get(asm) } else { None };
        match (op, asm) {
            (Op::GlobalAddr(global), _) => write!(f, " {}", self.symbols.global(global))?,
            (Op::FuncAddr(func), _) => write!(f, " {}", self.symbols.function(func))?,
            (Op::CallIndirect(_), _) => {
                f.write_str(" ")?;
                args.split_off_first().map_or(Ok(()), |&pointer| self.operand(f, pointer, None))?;
                f.write_str("(")?;
            }
            (Op::SlotAddr(slot), _) => write!(f, " ${}", slot.index())?,
            (Op::Call(func), _) => write!(f, " {}(", self.symbols.function(func))?,
            (Op::Asm(_), Some(asm)) => write!(f, " {:?} {:?} (", asm.text, asm.constraints)?,
            (Op::Asm(asm), None) => write!(f, " {asm}(")?,
            _ if args.is_empty() => {}
            _ => f.write_str(" ")?,
        }
        self.operands(f, args, |index| implied_type(op, ty, index, |other| named_type(body, *args.get(other)?)))?;
        if matches!(op, Op::Call(_) | Op::CallIndirect(_) | Op::Asm(_)) {
            let is_declared = own_results.is_empty() && !matches!(op, Op::Call(_));
            let outputs = self.symbols.module.results_of(op).filter(|_| is_declared);
            write!(f, "){}", result_types(outputs.unwrap_or_default()))?;
        }
        let mut list = Writer::default();
        attributes::instruction(&mut list, &mut op, &mut flags, attributes::natural_alignment(body, value));
        write!(f, "{list}")
    }

    fn exit(&self, f: &mut Formatter<'_>, block: Block, results: &[Type]) -> fmt::Result {
        let body = self.body;
        let (keyword, implied, cases) = match body[block].exit {
            Exit::Open => ("; does not end", &[][..], &[][..]),
            Exit::Jump => ("jump", &[][..], &[][..]),
            Exit::Branch(_) => ("branch", &[Type::I1][..], &[][..]),
            Exit::Switch(_, cases) => ("switch", &[][..], body.list(cases)),
            Exit::Return(_) => ("return", results, &[][..]),
            Exit::Unreachable => ("unreachable", &[][..], &[][..]),
        };
        let args = body.exit_args(block);
        write!(f, "{keyword}{}", if args.is_empty() { "" } else { " " })?;
        self.operands(f, args, |index| implied.get(index).copied())?;
        let type_of = |value: Option<&Value>| Some(body.insts.get(*value?)?.ty);
        for (index, edge) in body[block].edges.iter().enumerate() {
            f.write_str(if index + args.len() == 0 { " " } else { ", " })?;
            if let Some(&case) = cases.get(index.wrapping_sub(1)) {
                self.operand(f, case, type_of(args.first()))?;
                f.write_str(" -> ")?;
            }
            write!(f, "{}", edge.target)?;
            if !edge.args.is_empty() {
                let params = body.blocks.get(edge.target).map_or(&[][..], |target| body.list(target.params));
                f.write_str("(")?;
                self.operands(f, body.list(edge.args), |index| type_of(params.get(index)))?;
                f.write_str(")")?;
            }
        }
        Ok(())
    }
}

fn valid<'a>(body: &'a Body, values: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
    values.iter().copied().filter(|&value| body.insts.is_valid(value))
}
