//! Linking: what a module's kernels reach, in that module and in libraries, is copied into one new module.
//!
//! A name stands for its strongest definition, and for the first of several weak ones, as in LLVM. Only names that are
//! reached are looked up, so a library costs what is used of it.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::{
    Access, Asm, Block, Body, DataPointer, Error, Exit, Flags, Func, Function, FunctionPointer, Global, GlobalData,
    Linkage, Module, Op, Position, Returns, Role, Type, Value,
};

/// How a definition ranks against others of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// A copy of a definition that another module may have: LLVM's `available_externally`.
    Fallback,
    /// It gives way to a strong one: `weak`, `linkonce` and `common`.
    Weak,
    /// There may be only one.
    Strong,
}

/// A function or a variable of one module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    /// A function.
    Function(Func),
    /// A variable.
    Variable(Global),
}

/// What a module offers to others and needs of them, besides the functions that it imports.
#[derive(Clone, Default)]
pub struct Symbols {
    /// The definitions that other modules see. An alias is a second name of one.
    pub exports: HashMap<String, (Symbol, Binding)>,
    /// The variables that only stand for those of their name in other modules, in order.
    pub imported_variables: Vec<Global>,
    /// The definitions that could not be read. Each is an error only if it is reached.
    pub failures: HashMap<String, Error>,
}

impl Symbols {
    /// Those of a module that states its linkage itself.
    pub fn of(module: &Module) -> Symbols {
        let functions =
            module.functions.iter().filter(|(_, it)| it.linkage == Linkage::Exported || it.kernel.is_some());
        let variables = module.globals.iter().filter(|(_, it)| it.exported);
        let exports = (functions.map(|(func, it)| (&it.name, Symbol::Function(func))))
            .chain(variables.map(|(global, it)| (&it.name, Symbol::Variable(global))))
            .map(|(name, symbol)| (name.clone(), (symbol, Binding::Strong)));
        Symbols { exports: exports.collect(), ..Symbols::default() }
    }
}

/// A module to link. Its instructions must name only functions, variables and assembly that it has.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// What messages call it.
    pub name: &'a str,
    /// Its code and data.
    pub module: &'a Module,
    /// Its symbols.
    pub symbols: &'a Symbols,
}

/// A constant integer by which a library adapts to its user. Loads of it are folded, whoever defines it.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The name of its variable.
    pub name: &'static str,
    /// Its type.
    pub ty: Type,
    /// Its value, unless an input defines it.
    pub default: u32,
}

/// Replaces `out` with some kernels of the first input, that input's exported variables, and all that those reach.
///
/// Code from the other inputs takes the position of the use that first brought it in. The result has yet to be verified.
pub fn link(inputs: &[Input], kernels: &[Func], settings: &[Setting], out: &mut Module) -> Result<(), Error> {
    let main = inputs[0].module;
    out.clear();
    out.processor.clone_from(&main.processor);
    (out.wave_size, out.xnack, out.sramecc) = (main.wave_size, main.xnack, main.sramecc);
    (out.fixed_target, out.unoptimised) = (main.fixed_target, main.unoptimised);
    out.specializations.clone_from(&main.specializations);
    let (copies, callees, asms, returns, defaults, waiting) = Default::default();
    let mut linker = Linker { inputs, settings, out, copies, callees, asms, returns, defaults, waiting, prints: None };
    for (global, data) in main.globals.iter().filter(|(_, data)| data.exported) {
        linker.address(0, Symbol::Variable(global), data.position)?;
    }
    for &kernel in kernels {
        linker.copy(Place { input: 0, symbol: Symbol::Function(kernel) }, main.functions[kernel].position)?;
    }
    while let Some((place, copy, position)) = linker.waiting.pop() {
        match (place.symbol, copy) {
            (Symbol::Function(func), Symbol::Function(copy)) => {
                let is_launched = place.input == 0 && kernels.binary_search(&func).is_ok();
                linker.fill_function(place.input, func, copy, is_launched, position)?;
            }
            (_, Symbol::Variable(copy)) => linker.fill_variable(place.input, copy, position)?,
            _ => unreachable!("a copy is of the kind of its original"),
        }
    }
    Ok(())
}

/// Whether the runtime launches a kernel of this module unasked.
pub fn has_constructors(module: &Module) -> bool {
    module.functions.values().any(|function| function.kernel.as_ref().is_some_and(|kernel| kernel.role != Role::Normal))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    input: usize,
    symbol: Symbol,
}

struct Linker<'a> {
    inputs: &'a [Input<'a>],
    settings: &'a [Setting],
    out: &'a mut Module,
    /// The copy of each definition that has been reached.
    copies: BTreeMap<Place, Symbol>,
    /// What the calls of each function of an input become.
    callees: BTreeMap<Place, Func>,
    /// The same for each piece of assembly and each list of results, by its input.
    asms: BTreeMap<(usize, Asm), Asm>,
    returns: BTreeMap<(usize, Returns), Returns>,
    /// The variables of the settings that no input defines.
    defaults: BTreeMap<&'static str, Global>,
    /// The copies that still refer to symbols of their input, each with the position of its first use.
    waiting: Vec<(Place, Symbol, Position)>,
    /// The input whose formats for `printf` the output has.
    prints: Option<usize>,
}

impl<'a> Linker<'a> {
    fn name(&self, Place { input, symbol }: Place) -> &'a str {
        match symbol {
            Symbol::Function(func) => &self.inputs[input].module.functions[func].name,
            Symbol::Variable(global) => &self.inputs[input].module.globals[global].name,
        }
    }

    /// The definition that a use of a symbol means, if there is one.
    fn resolve(&self, place: Place, used: Position) -> Result<Option<Place>, Error> {
        let (Input { module, symbols, .. }, name) = (self.inputs[place.input], self.name(place));
        let is_import = match place.symbol {
            Symbol::Function(func) => module.functions[func].linkage == Linkage::Imported,
            Symbol::Variable(global) => symbols.imported_variables.binary_search(&global).is_ok(),
        };
        if !is_import && symbols.exports.get(name).is_none_or(|&(exported, _)| exported != place.symbol) {
            return Ok(Some(place));
        } else if !symbols.exports.contains_key(name) {
            self.check(place.input, name, used)?;
        }
        let mut best: Option<(Place, Binding)> = None;
        for (input, Input { symbols, .. }) in self.inputs.iter().enumerate() {
            match (symbols.exports.get(name), best) {
                (Some((_, Binding::Strong)), Some((earlier, Binding::Strong))) => {
                    let [first, second] = [earlier.input, input].map(|input| self.inputs[input].name);
                    return Err(Error::new(used, format!("`@{name}` is defined both in {first} and in {second}")));
                }
                (Some(&(symbol, binding)), _) if best.is_none_or(|(_, strongest)| binding > strongest) => {
                    best = Some((Place { input, symbol }, binding));
                }
                _ => {}
            }
        }
        Ok(best.map(|(place, _)| place))
    }

    /// Fails if an input's definition of a name could not be read.
    fn check(&self, input: usize, name: &str, used: Position) -> Result<(), Error> {
        let Some(error) = self.inputs[input].symbols.failures.get(name) else { return Ok(()) };
        let (place, position) = match input {
            0 => (format!("@{name}"), error.position),
            _ => (format!("@{name} of {}", self.inputs[input].name), used),
        };
        Err(Error { kind: error.kind, position, message: format!("in {place}: {}", error.message).into() })
    }

    /// The copy of a definition. Its contents follow later, so that nothing recurses.
    fn copy(&mut self, place: Place, used: Position) -> Result<Symbol, Error> {
        if let Some(&copy) = self.copies.get(&place) {
            return Ok(copy);
        }
        let (Input { module, symbols, .. }, name) = (self.inputs[place.input], self.name(place));
        self.check(place.input, name, used)?;
        let copy = match place.symbol {
            Symbol::Function(_) => Symbol::Function(self.out.add_function(name)),
            Symbol::Variable(global) => {
                let mut data = module.globals[global].clone();
                if place.input > 0 {
                    data.exported &= matches!(symbols.exports.get(name), Some((_, Binding::Strong)));
                    data.position = used;
                }
                Symbol::Variable(self.out.globals.push(data))
            }
        };
        self.copies.insert(place, copy);
        self.waiting.push((place, copy, used));
        Ok(copy)
    }

    fn undefined<T>(&self, place: Place, used: Position) -> Result<T, Error> {
        let (name, user) = (self.name(place), self.inputs[place.input].name);
        Err(Error::unsupported(
            used,
            format!("`@{name}` is used in {user}, but is defined neither there nor in a library"),
        ))
    }

    fn mismatched<T>(&self, place: Place, definition: Place, used: Position) -> Result<T, Error> {
        let (name, [user, owner]) = (self.name(place), [place, definition].map(|it| self.inputs[it.input].name));
        Err(Error::new(used, format!("`@{name}` has another type in {user} than in {owner}, which defines it")))
    }

    /// What the address of an input's symbol becomes. A variable that is only declared may turn out to be a function,
    /// since a use of an address does not tell.
    fn address(&mut self, input: usize, symbol: Symbol, used: Position) -> Result<Symbol, Error> {
        let place = Place { input, symbol };
        let variable = match symbol {
            Symbol::Variable(global) => Some(&self.inputs[input].module.globals[global]),
            Symbol::Function(_) => None,
        };
        match (self.resolve(place, used)?, variable) {
            (Some(definition), _) => match (self.copy(definition, used)?, variable) {
                (Symbol::Variable(copy), Some(data)) if self.out.globals[copy].space == data.space => {
                    Ok(Symbol::Variable(copy))
                }
                (copy @ Symbol::Function(_), _)
                    if variable.is_none_or(|it| it.size == 0 && it.space.pointer_bits() == 64) =>
                {
                    Ok(copy)
                }
                _ => self.mismatched(place, definition, used),
            },
            (None, Some(data))
                if let Some(&Setting { name, ty, default }) = self.settings.iter().find(|it| it.name == data.name) =>
            {
                let bytes = default.to_le_bytes()[..ty.bytes() as usize].to_vec();
                let data = GlobalData { bytes, ..GlobalData::new(name, data.space, ty.bytes(), ty.bytes()) };
                Ok(Symbol::Variable(*self.defaults.entry(name).or_insert_with(|| self.out.globals.push(data))))
            }
            (None, _) => self.undefined(place, used),
        }
    }

    fn address_op(&mut self, input: usize, symbol: Symbol, used: Position) -> Result<Op, Error> {
        Ok(match self.address(input, symbol, used)? {
            Symbol::Function(func) => Op::FuncAddr(func),
            Symbol::Variable(global) => Op::GlobalAddr(global),
        })
    }

    /// What a call of an input's function becomes.
    fn function(&mut self, input: usize, func: Func, used: Position) -> Result<Func, Error> {
        let place = Place { input, symbol: Symbol::Function(func) };
        if let Some(&copy) = self.callees.get(&place) {
            return Ok(copy);
        }
        let Some(definition) = self.resolve(place, used)? else { return self.undefined(place, used) };
        let (Symbol::Function(defined), Symbol::Function(mut copy)) = (definition.symbol, self.copy(definition, used)?)
        else {
            return self.mismatched(place, definition, used);
        };
        let declared = &self.inputs[input].module.functions[func];
        let defined = &self.inputs[definition.input].module.functions[defined];
        // A weak definition that could not be read has no body to tell its type.
        if !declared.body.blocks.is_empty() && signature(declared) != signature(defined) {
            let sizes =
                |function| signature(function).map(|types| types.iter().map(|ty| ty.bits()).collect::<Vec<_>>());
            if sizes(declared) != sizes(defined) {
                return self.mismatched(place, definition, used);
            }
            copy = add_adapter(self.out, declared, defined, copy, used);
        }
        self.callees.insert(place, copy);
        Ok(copy)
    }

    fn fill_variable(&mut self, input: usize, copy: Global, used: Position) -> Result<(), Error> {
        let GlobalData { pointers, functions, .. } = &mut self.out.globals[copy];
        let pointers =
            std::mem::take(pointers).into_iter().map(|it| (it.offset, Symbol::Variable(it.target), it.addend));
        let functions = std::mem::take(functions).into_iter().map(|it| (it.offset, Symbol::Function(it.target), 0));
        for (offset, symbol, addend) in pointers.chain(functions) {
            match self.address(input, symbol, used)? {
                Symbol::Variable(target) => {
                    self.out.globals[copy].pointers.push(DataPointer { offset, target, addend })
                }
                Symbol::Function(target) if addend == 0 => {
                    self.out.globals[copy].functions.push(FunctionPointer { offset, target })
                }
                Symbol::Function(_) => return Err(Error::unsupported(used, "a pointer to a function has no addend")),
            }
        }
        Ok(())
    }

    fn fill_function(
        &mut self,
        input: usize,
        func: Func,
        copy: Func,
        is_launched: bool,
        used: Position,
    ) -> Result<(), Error> {
        let module = self.inputs[input].module;
        let source = &module.functions[func];
        let mut function = Function { linkage: Linkage::Internal, ..source.clone() };
        function.kernel.take_if(|_| !is_launched);
        self.take_formats(input, used)?;
        if input > 0 {
            // The branches on settings must go before a target sees instructions that it lacks.
            self.out.unoptimised = true;
            function.position = used;
            detach(&mut function.body, used);
        }
        let body = &mut function.body;
        // Values that are in no block must not keep the numbers of the input.
        for inst in body.insts.values_mut() {
            if let Op::Call(_) | Op::CallIndirect(_) | Op::GlobalAddr(_) | Op::FuncAddr(_) | Op::Asm(_) = inst.op {
                inst.op = Op::Undef;
            }
        }
        let placed = || source.body.blocks.keys().flat_map(|block| source.body.insts(block)).copied();
        for value in placed() {
            let position = body[value].position;
            body[value].op = match source.body[value].op {
                Op::Call(callee) => Op::Call(self.function(input, callee, position)?),
                Op::CallIndirect(returns) => Op::CallIndirect(
                    *self
                        .returns
                        .entry((input, returns))
                        .or_insert_with(|| self.out.returns.push(module.returns[returns].clone())),
                ),
                Op::GlobalAddr(global) => self.address_op(input, Symbol::Variable(global), position)?,
                Op::FuncAddr(func) => self.address_op(input, Symbol::Function(func), position)?,
                Op::Asm(asm) => Op::Asm(
                    *self.asms.entry((input, asm)).or_insert_with(|| self.out.asms.push(module.asms[asm].clone())),
                ),
                _ => continue,
            };
        }
        placed().for_each(|value| self.fold_setting(body, value));
        self.out.functions[copy] = function;
        Ok(())
    }

    /// Code has the numbers of its formats built in, so those of two inputs cannot be joined.
    fn take_formats(&mut self, input: usize, used: Position) -> Result<(), Error> {
        let formats = &self.inputs[input].module.printf_formats;
        match self.prints {
            _ if formats.is_empty() => {}
            None => (self.prints, self.out.printf_formats) = (Some(input), formats.clone()),
            Some(earlier) if earlier == input => {}
            Some(earlier) => {
                let [first, second] = [earlier, input].map(|input| self.inputs[input].name);
                return Err(Error::unsupported(
                    used,
                    format!("{first} and {second} cannot both use OpenCL's `printf`"),
                ));
            }
        }
        Ok(())
    }

    fn fold_setting(&self, body: &mut Body, value: Value) {
        if let (Op::Load(_), &[pointer]) = body.view(value)
            && let Op::GlobalAddr(global) = body[pointer].op
            && let (data, ty) = (&self.out.globals[global], body.ty(value))
            && self.settings.iter().any(|setting| setting.name == data.name && setting.ty == ty)
        {
            let bits =
                data.bytes.iter().take(ty.bytes() as usize).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            // A constant is in no block, so the load becomes an operation that gives it.
            let constant = body.constant(ty, bits);
            (body[value].op, body[value].flags) = (Op::Or, Flags::empty());
            body.set_args(value, &[constant, constant]);
        }
    }
}

/// Drops what means something only in a library's own module: its positions, and its numbers for types of records.
fn detach(body: &mut Body, position: Position) {
    body.blocks.values_mut().for_each(|block| block.position = position);
    for inst in body.insts.values_mut() {
        inst.position = position;
        if let Op::Load(Access { field, .. }) | Op::Store(Access { field, .. }) | Op::Atomic(_, Access { field, .. }) =
            &mut inst.op
        {
            *field = None;
        }
    }
}

/// The types of the parameters and of the results.
fn signature(function: &Function) -> [Vec<Type>; 2] {
    let body = &function.body;
    [body.params(Block::ENTRY).iter().map(|&param| body.ty(param)).collect(), function.results.clone()]
}

/// Adds a function of the declared type that passes the same bits to and from `callee`. HIP's headers declare some
/// functions with integers where the library has pointers.
fn add_adapter(out: &mut Module, declared: &Function, defined: &Function, callee: Func, position: Position) -> Func {
    let ([given, expected], [taken, returned]) = (signature(declared), signature(defined));
    let func = out.add_function(&declared.name);
    let Function { body, results, position: start, .. } = &mut out.functions[func];
    (body.position, *start) = (position, position);
    let entry = body.add_block();
    let emit = |body: &mut Body, op, ty, args: &[Value]| body.append(entry, op, ty, Flags::empty(), args);
    let cast =
        |body: &mut Body, value, ty| if body.ty(value) == ty { value } else { emit(body, Op::Bitcast, ty, &[value]) };
    let params: Vec<Value> = given.iter().map(|&ty| body.add_param(entry, ty)).collect();
    let args: Vec<Value> = params.iter().zip(taken).map(|(&param, ty)| cast(body, param, ty)).collect();
    let call = emit(body, Op::Call(callee), Type::VOID, &args);
    let parts: Vec<Value> =
        (0..=u16::MAX).zip(returned).map(|(at, ty)| emit(body, Op::Result(at), ty, &[call])).collect();
    let parts: Vec<Value> = parts.iter().zip(&expected).map(|(&part, &ty)| cast(body, part, ty)).collect();
    let exit = Exit::Return(body.new_list(&parts));
    body.end(entry, exit, &[]);
    *results = expected;
    func
}
