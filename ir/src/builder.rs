//! A convenient way for a front end to make functions.

use smallvec::SmallVec;

use crate::eval::from_f64;
use crate::*;

/// A value, or a number that becomes a constant of the type that its place calls for.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Value),
    Int(i128),
    Float(f64),
}

macro_rules! operand_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Operand {
            fn from(source: $source) -> Operand {
                Operand::$variant(source.into())
            }
        }
    )*};
}
operand_from!(Value => Value, bool => Int, i32 => Int, u32 => Int, i64 => Int, u64 => Int, f32 => Float, f64 => Float);

/// A mutable variable of one work-item. The compiler turns it into SSA values.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    address: Value,
    ty: Type,
}

/// A construct that has begun and not yet ended.
#[derive(Clone, Copy)]
enum Open {
    /// With the block that is reached if the condition fails.
    If(Block),
    /// With the block after it.
    Else(Block),
    Loop {
        header: Block,
        latch: Block,
        exit: Block,
        counter: Option<Variable>,
    },
}

/// Adds one function to a module.
///
/// Misuse never panics. What the builder sees itself is an error from [`Builder::finish`], and the rest, such as
/// operands of the wrong type, is an error when the module is [verified](crate::verify) or compiled.
///
/// ```
/// use wavelift_ir::{AddressSpace, Axis, Builder, Module, Op, Type};
///
/// // out[i] = the sum of x[0..i]
/// let mut module = Module::default();
/// let mut b = Builder::kernel(&mut module, "prefix_sums");
/// let x = b.param("x", Type::ptr(AddressSpace::Global));
/// let out = b.param("out", Type::ptr(AddressSpace::Global));
/// let i = b.global_id(Axis::X);
/// let sum = b.variable(Type::F32, 0.0);
/// let j = b.begin_for(0, i);
/// let (so_far, next) = (b.get(sum), b.load_element(Type::F32, x, j));
/// let total = b.binary(Op::FAdd, so_far, next);
/// b.set(sum, total);
/// b.end();
/// let sum = b.get(sum);
/// b.store_element(out, i, sum);
/// b.finish()?;
/// wavelift_ir::verify(&module)?;
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
#[must_use = "the function is not complete until `finish` is called"]
pub struct Builder<'m> {
    module: &'m mut Module,
    func: Func,
    /// None after an exit, until something follows it.
    block: Option<Block>,
    open: Vec<Open>,
    error: Option<Error>,
}

/// Functions and what they declare.
impl<'m> Builder<'m> {
    /// Starts a function that the host can launch.
    pub fn kernel(module: &'m mut Module, name: impl Into<String>) -> Builder<'m> {
        let builder = Builder::function(module, name, &[]);
        builder.module.functions[builder.func].kernel = Some(Kernel::default());
        builder
    }

    /// Starts a function for others to call.
    pub fn function(module: &'m mut Module, name: impl Into<String>, results: &[Type]) -> Builder<'m> {
        let func = module.add_function(name);
        module.functions[func].results = results.to_vec();
        let block = Some(module.functions[func].body.add_block());
        Builder { module, func, block, open: Vec::new(), error: None }
    }

    /// Completes the function. One that has no results returns at its end.
    pub fn finish(mut self) -> Result<Func, Error> {
        if !self.open.is_empty() {
            self.misuse("an `if` or a loop has no `end`");
        }
        let block = self.block;
        match block {
            Some(_) if self.module.functions[self.func].results.is_empty() => self.ret(&[]),
            Some(block) if self.is_reachable(block) => {
                self.misuse("the function can end without returning its results")
            }
            Some(_) => self.exit(Exit::Unreachable, &[]),
            None => {}
        }
        let Some(error) = self.error.clone() else { return Ok(self.func) };
        // So that the verifier refuses it too.
        self.body()[Block::ENTRY].exit = Exit::Open;
        Err(error)
    }

    /// Adds the next parameter. A kernel's metadata shows the name.
    pub fn param(&mut self, name: &str, ty: Type) -> Value {
        if let Some(kernel) = self.attributes() {
            kernel.args.push(KernelArg { name: name.into(), ..KernelArg::default() });
        }
        self.body().add_param(Block::ENTRY, ty)
    }

    /// The attributes of a kernel and of its parameters so far. `None` for another function.
    pub fn attributes(&mut self) -> Option<&mut Kernel> {
        self.module.functions[self.func].kernel.as_mut()
    }

    /// Sets the position that errors in what follows will have.
    pub fn set_position(&mut self, position: Position) {
        self.body().position = position;
    }

    /// Adds a variable to the module, such as an array in local memory or a constant table.
    pub fn add_global(&mut self, data: GlobalData) -> Global {
        self.module.globals.push(data)
    }

    /// A pointer to a variable of the module.
    pub fn address_of(&mut self, global: Global) -> Value {
        let ty = self.module.globals.get(global).map_or(Type::VOID, |data| Type::ptr(data.space));
        self.emit(Op::GlobalAddr(global), ty, &[])
    }

    /// A pointer to private memory that lasts for the call.
    pub fn private_memory(&mut self, size: u32, align: u32) -> Value {
        let slot = self.body().slots.push(SlotData { size, align });
        let address = self.body().create(Op::SlotAddr(slot), Type::ptr(AddressSpace::Private), Flags::empty(), &[]);
        self.body().place(Block::ENTRY, address);
        address
    }

    /// Declares a variable, with its first value.
    pub fn variable(&mut self, ty: Type, initial: impl Into<Operand>) -> Variable {
        let variable = Variable { address: self.private_memory(ty.bytes(), ty.natural_align(false)), ty };
        self.set(variable, initial);
        variable
    }

    /// The value that a variable has here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.load(variable.ty, variable.address)
    }

    /// Gives a variable a new value of its type.
    pub fn set(&mut self, variable: Variable, value: impl Into<Operand>) {
        let value = self.value(variable.ty, value);
        self.store(variable.address, value);
    }

    fn body(&mut self) -> &mut Body {
        &mut self.module.functions[self.func].body
    }

    fn is_reachable(&mut self, block: Block) -> bool {
        let mut cfg = cfg::Cfg::default();
        cfg.compute(self.body());
        cfg.is_reachable(block)
    }

    fn misuse(&mut self, message: impl Into<Box<str>>) {
        let position = self.body().position;
        self.error.get_or_insert_with(|| Error::new(position, message));
    }
}

/// Instructions.
impl Builder<'_> {
    /// The type of a value; [`Type::VOID`] for one that this function lacks.
    pub fn ty(&self, value: Value) -> Type {
        self.module.functions[self.func].body.insts.get(value).map_or(Type::VOID, |inst| inst.ty)
    }

    /// A value of a type. A number becomes a constant, in every lane of a vector.
    pub fn value(&mut self, ty: Type, operand: impl Into<Operand>) -> Value {
        let fits =
            |number: i128| (1..=64).contains(&ty.lane_bits()) && (-1..=1).contains(&(number >> (ty.lane_bits() - 1)));
        let bits = match operand.into() {
            Operand::Value(value) if self.ty(value) == ty => return value,
            Operand::Float(number) if ty.is_float() => from_f64(ty, number),
            Operand::Int(number) if ty.is_float() => from_f64(ty, number as f64),
            Operand::Int(number) if fits(number) => number as u64,
            Operand::Value(value) => return self.mismatch(ty, self.ty(value)),
            Operand::Int(number) => return self.mismatch(ty, number),
            Operand::Float(number) => return self.mismatch(ty, format_args!("{number:?}")),
        };
        let lane = self.body().constant(ty.lane(), bits);
        if ty.is_vector() { self.emit(Op::Vector, ty, &vec![lane; ty.lanes.into()]) } else { lane }
    }

    fn mismatch(&mut self, ty: Type, found: impl std::fmt::Display) -> Value {
        self.misuse(format!("expected a value of type {ty}, but found {found}"));
        self.body().undef(ty)
    }

    /// Two operands of one type: that of a value among them, or else `i32` or `f32`.
    fn pair(&mut self, a: Operand, b: Operand) -> [Value; 2] {
        let ty = match (a, b) {
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.ty(value),
            (Operand::Int(_), Operand::Int(_)) => Type::I32,
            _ => Type::F32,
        };
        [self.value(ty, a), self.value(ty, b)]
    }

    /// Any operation, with the type of its result. The other methods are shorthands for this one.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let block = self.current();
        self.body().append(block, op, ty, Flags::empty(), args)
    }

    /// Adds promises or permissions to an instruction, and gives it back.
    pub fn with_flags(&mut self, value: Value, flags: Flags) -> Value {
        self.body().insts.get_mut(value).into_iter().for_each(|inst| inst.flags |= flags);
        value
    }

    /// An operation whose result has the type of its operand, such as [`Op::Sqrt`].
    pub fn unary(&mut self, op: Op, value: Value) -> Value {
        self.emit(op, self.ty(value), &[value])
    }

    /// Arithmetic on two operands of one type, or a comparison of them.
    pub fn binary(&mut self, op: Op, a: impl Into<Operand>, b: impl Into<Operand>) -> Value {
        let args = self.pair(a.into(), b.into());
        let ty = self.ty(args[0]);
        self.emit(op, if matches!(op, Op::ICmp(_) | Op::FCmp(_)) { Type::I1.by(ty.lanes) } else { ty }, &args)
    }

    /// One of two operands. Both are computed.
    pub fn select(&mut self, condition: Value, if_true: impl Into<Operand>, if_false: impl Into<Operand>) -> Value {
        let [if_true, if_false] = self.pair(if_true.into(), if_false.into());
        self.emit(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Converts a number or a pointer to another type, as a cast in C does. `signed` is said of the integer, or of
    /// the source if both are integers.
    pub fn convert(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let (from, either) = (self.ty(value), |if_signed, if_unsigned| if signed { if_signed } else { if_unsigned });
        let op = match (from.is_float(), ty.is_float()) {
            _ if from == ty => return value,
            _ if from.space().is_some() && ty.space().is_some() => Op::SpaceCast,
            _ if from.space().is_some() || ty.space().is_some() => Op::Bitcast,
            (true, true) => Op::FConvert,
            (true, false) => either(Op::FToS, Op::FToU),
            (false, true) => either(Op::SToF, Op::UToF),
            (false, false) if ty.bits() < from.bits() => Op::Trunc,
            (false, false) => either(Op::SExt, Op::ZExt),
        };
        self.emit(op, ty, &[value])
    }

    /// A value that the dispatch provides.
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.emit(Op::Builtin(builtin), builtin.ty().unwrap_or(Type::VOID), &[])
    }

    /// The `i32` number of work-items in a whole group.
    pub fn group_size(&mut self, axis: Axis) -> Value {
        const SIZES: u32 = 12;
        let implicit_args = self.builtin(Builtin::ImplicitArgPtr);
        let size = self.load_element(Type::I16, implicit_args, SIZES / 2 + axis as u32);
        self.convert(size, Type::I32, false)
    }

    /// The `i32` position of the work-item in the grid.
    pub fn global_id(&mut self, axis: Axis) -> Value {
        let (group, size) = (self.builtin(Builtin::GroupId(axis)), self.group_size(axis));
        let (first, within) = (self.binary(Op::Mul, group, size), self.builtin(Builtin::LocalId(axis)));
        self.binary(Op::Add, first, within)
    }

    /// A pointer to an element of an array. An index that is narrower than the pointer is unsigned.
    pub fn element(&mut self, ty: Type, array: Value, index: impl Into<Operand>) -> Value {
        let pointer = self.ty(array);
        let integer = Type::int(pointer.lane_bits() as u8);
        let index = match index.into() {
            Operand::Value(index) if self.ty(index).is_int() => self.convert(index, integer, false),
            other => self.value(integer, other),
        };
        let offset = self.binary(Op::Mul, index, ty.bytes());
        self.emit(Op::PtrAdd, pointer, &[array, offset])
    }

    /// Loads from an address that is aligned for one lane of the type.
    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        self.emit(Op::Load(Access::aligned(ty.natural_align(false))), ty, &[pointer])
    }

    /// Stores to an address that is aligned for one lane of the value.
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.emit(Op::Store(Access::aligned(self.ty(value).natural_align(false))), Type::VOID, &[pointer, value]);
    }

    /// `array[index]`
    pub fn load_element(&mut self, ty: Type, array: Value, index: impl Into<Operand>) -> Value {
        let pointer = self.element(ty, array, index);
        self.load(ty, pointer)
    }

    /// `array[index] = value`
    pub fn store_element(&mut self, array: Value, index: impl Into<Operand>, value: Value) {
        let pointer = self.element(self.ty(value), array, index);
        self.store(pointer, value);
    }

    /// Updates memory atomically for the whole device, ordering nothing else. Gives the old value.
    pub fn atomic(&mut self, op: AtomicOp, pointer: Value, value: Value) -> Value {
        let ty = self.ty(value);
        let access =
            Access { ordering: Ordering::Relaxed, scope: Scope::Device, ..Access::aligned(ty.natural_align(true)) };
        self.emit(Op::Atomic(op, access), ty, &[pointer, value])
    }

    /// Waits for the whole work-group, and makes what it has written to some memories visible to all of it.
    pub fn barrier(&mut self, spaces: Spaces) {
        self.emit(Op::Fence(Ordering::Release, Scope::WorkGroup, spaces), Type::VOID, &[]);
        self.emit(Op::Barrier, Type::VOID, &[]);
        self.emit(Op::Fence(Ordering::Acquire, Scope::WorkGroup, spaces), Type::VOID, &[]);
    }

    /// Calls a function of the module, and gives its results.
    pub fn call(&mut self, callee: Func, args: &[Value]) -> Vec<Value> {
        let call = self.emit(Op::Call(callee), Type::VOID, args);
        let types = self.module.functions.get(callee).map(|callee| callee.results.clone()).unwrap_or_default();
        (0..=u16::MAX).zip(types).map(|(index, ty)| self.emit(Op::Result(index), ty, &[call])).collect()
    }
}

/// Structured control flow. Each `begin_if`, `begin_loop` and `begin_for` needs an [`end`](Builder::end).
///
/// A value that is made inside a construct cannot be used after it; set a [`Variable`] instead.
impl Builder<'_> {
    /// What follows runs only where the condition holds.
    pub fn begin_if(&mut self, condition: Value) {
        let (then, otherwise) = (self.new_block(), self.new_block());
        self.branch(condition, (then, &[]), (otherwise, &[]));
        self.continue_in(then);
        self.open.push(Open::If(otherwise));
    }

    /// What follows runs only where the condition of the open `if` fails.
    pub fn begin_else(&mut self) {
        let Some(Open::If(otherwise)) = self.open.pop() else { return self.misuse("an `else` has no `if`") };
        let after = self.new_block();
        self.fall_into(after, otherwise);
        self.open.push(Open::Else(after));
    }

    /// What follows repeats until it is left.
    pub fn begin_loop(&mut self) {
        let [header, latch, exit] = [(); 3].map(|()| self.new_block());
        self.fall_into(header, header);
        self.open.push(Open::Loop { header, latch, exit, counter: None });
    }

    /// What follows repeats for each signed integer from `start` up to, but not including, `end`. Gives that integer.
    pub fn begin_for(&mut self, start: impl Into<Operand>, end: impl Into<Operand>) -> Value {
        let [start, end] = self.pair(start.into(), end.into());
        let variable = self.variable(self.ty(start), start);
        self.begin_loop();
        if let Some(Open::Loop { counter, .. }) = self.open.last_mut() {
            *counter = Some(variable);
        }
        let count = self.get(variable);
        let goes_on = self.binary(Op::ICmp(IntCond::SLt), count, end);
        self.break_unless(goes_on);
        count
    }

    /// Leaves the innermost loop where the condition fails: the test of a `while`.
    pub fn break_unless(&mut self, condition: Value) {
        let Some((_, exit)) = self.innermost_loop() else { return };
        let rest = self.new_block();
        self.branch(condition, (rest, &[]), (exit, &[]));
        self.continue_in(rest);
    }

    /// Leaves the innermost loop.
    pub fn break_loop(&mut self) {
        self.innermost_loop().into_iter().for_each(|(_, exit)| self.jump(exit, &[]));
    }

    /// Goes on to the next round of the innermost loop.
    pub fn continue_loop(&mut self) {
        self.innermost_loop().into_iter().for_each(|(latch, _)| self.jump(latch, &[]));
    }

    /// Ends the innermost `if`, `else` or loop.
    pub fn end(&mut self) {
        match self.open.pop() {
            Some(Open::If(after) | Open::Else(after)) => self.fall_into(after, after),
            Some(Open::Loop { header, latch, exit, counter }) => {
                self.fall_into(latch, latch);
                if let Some(counter) = counter {
                    let count = self.get(counter);
                    let next = self.binary(Op::Add, count, 1);
                    self.with_flags(next, Flags::NSW);
                    self.set(counter, next);
                }
                self.fall_into(header, exit);
            }
            None => self.misuse("an `end` has no `if` or loop"),
        }
    }

    /// Returns from the function.
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.body().new_list(results);
        self.exit(Exit::Return(results), &[]);
    }

    /// Its latch and its exit.
    fn innermost_loop(&mut self) -> Option<(Block, Block)> {
        let found = self.open.iter().rev().find_map(|open| match *open {
            Open::Loop { latch, exit, .. } => Some((latch, exit)),
            _ => None,
        });
        if found.is_none() {
            self.misuse("there is no loop to leave or to continue");
        }
        found
    }

    /// Jumps to `target` unless the block has ended, and goes on in `next`.
    fn fall_into(&mut self, target: Block, next: Block) {
        if self.block.is_some() {
            self.jump(target, &[]);
        }
        self.continue_in(next);
    }
}

/// Any other control flow, as blocks. An edge is a block with the arguments for its parameters.
impl Builder<'_> {
    /// A block to jump to and to fill in later.
    pub fn new_block(&mut self) -> Block {
        self.body().add_block()
    }

    /// Adds a parameter to a block.
    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        if self.owns(block) { self.body().add_param(block, ty) } else { self.body().undef(ty) }
    }

    /// Puts what follows into a block that has not ended.
    pub fn continue_in(&mut self, block: Block) {
        match self.owns(block) && matches!(self.body()[block].exit, Exit::Open) {
            true => self.block = Some(block),
            false => self.misuse(format!("{block} has already ended")),
        }
    }

    /// Ends the block with an edge.
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.exit(Exit::Jump, &[(target, args)]);
    }

    /// Ends the block with a choice between two edges.
    pub fn branch(&mut self, condition: Value, if_true: (Block, &[Value]), if_false: (Block, &[Value])) {
        self.exit(Exit::Branch(condition), &[if_true, if_false]);
    }

    /// Ends the block with the edge for the case that the selector equals, or else the default one.
    pub fn switch(&mut self, selector: Value, default: (Block, &[Value]), cases: &[(u64, Block, &[Value])]) {
        let constants: Vec<Value> = cases.iter().map(|case| self.value(self.ty(selector), case.0)).collect();
        let edges = std::iter::once(default).chain(cases.iter().map(|&(_, target, args)| (target, args)));
        let constants = self.body().new_list(&constants);
        self.exit(Exit::Switch(selector, constants), &edges.collect::<SmallVec<[_; 8]>>());
    }

    fn owns(&mut self, block: Block) -> bool {
        let is_own = self.body().blocks.is_valid(block);
        if !is_own {
            self.misuse(format!("{block} is not a block of this function"));
        }
        is_own
    }

    /// Code after an exit goes into a block that nothing reaches.
    fn current(&mut self) -> Block {
        let block = self.block.unwrap_or_else(|| self.new_block());
        *self.block.insert(block)
    }

    fn exit(&mut self, exit: Exit, edges: &[(Block, &[Value])]) {
        let block = self.current();
        if edges.iter().all(|&(target, _)| self.owns(target)) {
            self.body().end(block, exit, edges);
        }
        self.block = None;
    }
}
