//! Makes a random kernel whose results the IR defines fully.
//!
//! Each program draws its own mix of types and constructs, so that rare combinations are dense in some programs.

mod arithmetic;
mod calls;
mod control;
mod memory;
mod poison;
mod wave;

use fastrand::Rng;
use wavelift::{Budget, Target};
use wavelift_ir::{
    AddressSpace, Axis, Block, Builder, Builtin, DataPointer, Func, Global, GlobalData, Module, Op, Type, Value,
};

use self::calls::{Callee, Calls};
use super::case::{Case, RECORD_BYTES, SHARED_BYTES, data};

/// The bytes that each work-item may read and write behind a pointer in the pool, which is aligned to 16.
const REGION_BYTES: u32 = 64;
const GLOBAL: Type = Type::ptr(AddressSpace::Global);

#[derive(Clone, Copy, PartialEq)]
enum Statement {
    Arithmetic,
    Access,
    Input,
    Atomic,
    Buffer,
    Exchange,
    Wave,
    Call,
    Alloca,
    Pressure,
    If,
    Switch,
    Loop,
    Leave,
    Tangle,
    Endless,
    Poison,
    Pointers,
}

/// What all functions of a program have in common.
struct Plan {
    target: Target,
    group: u32,
    /// Each as often as it is to be chosen.
    statements: Vec<Statement>,
    types: Vec<Type>,
    spaces: Vec<AddressSpace>,
    flushes: bool,
    calls: Calls,
    /// Out of 8: how often a construct is uniform, and how often a value that nothing uses is stored.
    uniformity: u8,
    thoroughness: u8,
    table: Global,
}

#[derive(Clone, Copy)]
struct Known {
    value: Value,
    /// The same for the whole group, at least where no divergent construct is open.
    is_uniform: bool,
    is_used: bool,
}

/// A block that code further in may jump to.
#[derive(Clone)]
struct Label {
    block: Block,
    /// The type of each parameter, and whether it is uniform.
    params: Vec<(Type, bool)>,
    /// If all of a group must come here together: the divergent constructs that were open when it was made.
    uniform_at: Option<u32>,
}

struct Generator<'a> {
    b: Builder<'a>,
    rng: &'a mut Rng,
    plan: &'a Plan,
    callees: &'a [Callee],
    is_kernel: bool,
    /// The values that reach here.
    pool: Vec<Known>,
    labels: Vec<Label>,
    /// The open constructs, and those of them that are divergent.
    depth: u32,
    divergence: u32,
    /// The statements that are left to make.
    fuel: u32,
    /// Memory that nothing writes; the work-item's record of results; and the buffer that holds all records.
    input: Value,
    record: Value,
    output: Value,
    recorded: u32,
    /// Local memory for the whole group, in a kernel.
    shared: Option<Value>,
    /// A pointer to a region in each of the plan's spaces.
    regions: Vec<Value>,
}

pub fn generate(seed: u64, target: Target) -> Case {
    let (mut rng, mut module) = (Rng::with_seed(seed), Module::default());
    let (group, groups) = [(1, 3), (7, 2), (20, 1), (32, 1), (40, 1), (64, 1), (35, 2), (70, 1)][rng.usize(..8)];
    let plan = plan(&mut rng, &mut module, target, group);
    let mut callees = Vec::new();
    while plan.statements.contains(&Statement::Call) && callees.len() < 2 {
        callees.push(calls::callee(&mut rng, &mut module, &plan, &callees));
    }
    kernel(&mut rng, &mut module, &plan, &callees);
    // The widest instructions need about this many registers at once.
    let tiny = Budget { sgprs: rng.u32(24..32), vgprs: rng.u32(10..16) };
    let budget = if rng.u8(..3) == 0 { tiny } else { Budget::default() };
    // Float division with perturbed reciprocals has one exception, and tests of its own.
    let divides =
        module.functions.values().any(|function| function.body.insts.values().any(|inst| inst.op == Op::FDiv));
    let seed = rng.u64(..1000) * if divides { 4 } else { 1 };
    Case { module, target, budget, grid: group * groups, group, seed }
}

fn plan(rng: &mut Rng, module: &mut Module, target: Target, group: u32) -> Plan {
    use Statement::*;
    let mut statements = vec![Arithmetic; rng.usize(3..20)];
    for kind in
        [Access, Access, Input, Atomic, Buffer, Exchange, Wave, Call, Pressure, If, If, Switch, Loop, Leave, Tangle]
    {
        statements.extend(std::iter::repeat_n(kind, [0, 0, 1, 2][rng.usize(..4)]));
    }
    statements.extend([Endless, Poison, Poison, Pointers].into_iter().filter(|_| rng.u8(..3) == 0));
    statements.extend((rng.u8(..8) == 0).then_some(Alloca));
    // Where lanes meet again is only defined for structured control flow.
    if statements.contains(&Wave) {
        statements.retain(|kind| !matches!(kind, Tangle | Leave | Switch));
    }
    let mut types = vec![Type::I32, Type::I1];
    for _ in 0..rng.u8(1..4) {
        let odd = Type::int(rng.u8(2..64));
        let scalars = [
            Type::I8,
            Type::I16,
            Type::I32,
            Type::I64,
            Type::I64,
            odd,
            Type::F16,
            Type::F32,
            Type::F32,
            Type::F64,
            Type::BF16,
        ];
        let ty = scalars[rng.usize(..scalars.len())];
        types.extend([ty, ty.by([1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 4, 5, 8, 16][rng.usize(..15)])]);
    }
    let mut spaces = vec![AddressSpace::Global];
    spaces.extend([AddressSpace::Local, AddressSpace::Private].into_iter().filter(|_| rng.bool()));
    // gfx6 has no flat instructions.
    spaces.extend((rng.u8(..3) == 0 && target.name() != "gfx600").then_some(AddressSpace::Flat));
    let numbers = GlobalData { bytes: data(rng, 100), ..GlobalData::new("numbers", AddressSpace::Constant, 192, 16) };
    let pointers = vec![DataPointer { offset: 0, target: module.globals.push(numbers), addend: 16 }];
    let table = module.globals.push(GlobalData { pointers, ..GlobalData::new("table", AddressSpace::Constant, 8, 8) });
    // Whether a conversion to or from `bf16` flushes is unspecified.
    let flushes = rng.u8(..4) == 0 && !types.contains(&Type::BF16);
    let (uniformity, thoroughness) = (rng.u8(1..7), rng.u8(4..=8));
    Plan {
        target,
        group,
        statements,
        types,
        spaces,
        flushes,
        calls: Calls::choose(rng),
        uniformity,
        thoroughness,
        table,
    }
}

fn kernel(rng: &mut Rng, module: &mut Module, plan: &Plan, callees: &[Callee]) {
    let mut b = Builder::kernel(module, "random");
    let [input, output] = ["input", "output"].map(|name| b.param(name, GLOBAL));
    let attributes = b.attributes().unwrap();
    (attributes.flush_f32_denormals, attributes.whole_groups) = (plan.flushes, rng.bool());
    attributes.group_size = rng.bool().then_some([plan.group, 1, 1]);
    attributes.max_group_size = [plan.group, 256, 1024][rng.usize(..3)];
    attributes.args.iter_mut().for_each(|arg| arg.no_alias = rng.bool());
    attributes.args[0].read_only = rng.bool();
    let id = b.global_id(Axis::X);
    let record = b.binary(Op::Mul, id, RECORD_BYTES);
    let record = b.binary(Op::Add, record, SHARED_BYTES);
    let record = b.element(Type::I8, output, record);
    let (lane, group) = (b.builtin(Builtin::LocalId(Axis::X)), b.builtin(Builtin::GroupId(Axis::X)));

    let mut generator = Generator::new(b, rng, plan, callees, [input, record, output]);
    generator.add(group, true);
    generator.add(lane, false);
    for _ in 0..generator.rng.u8(1..5) {
        let ty = Some(generator.any_type()).filter(|ty| ty.lane_bits() % 8 == 0).unwrap_or(Type::I32);
        let value = generator.b.param("", ty);
        generator.add(value, true);
    }
    generator.make_regions(lane);
    generator.finish(&[]);
}

impl<'a> Generator<'a> {
    fn new(
        b: Builder<'a>,
        rng: &'a mut Rng,
        plan: &'a Plan,
        callees: &'a [Callee],
        [input, record, output]: [Value; 3],
    ) -> Generator<'a> {
        let (fuel, recorded) = (rng.u32(4..40), rng.u32(..RECORD_BYTES));
        let (pool, labels, regions) = Default::default();
        let (depth, divergence, shared) = (0, 0, None);
        Generator {
            b,
            rng,
            plan,
            callees,
            is_kernel: true,
            pool,
            labels,
            depth,
            divergence,
            fuel,
            input,
            record,
            output,
            recorded,
            shared,
            regions,
        }
    }

    fn finish(mut self, results: &[Type]) -> Func {
        // Work-items may only return early if no barrier follows.
        let is_together = self.divergence == 0 && self.plan.statements.contains(&Statement::Exchange);
        let end = self.label(results.iter().map(|&ty| (ty, false)).collect(), is_together);
        self.labels.push(end.clone());
        while self.fuel > 0 {
            self.statement();
        }
        self.record_regions();
        self.leave_scope(0, &end);
        let results = self.enter(&end);
        self.b.ret(&results);
        self.b.finish().unwrap()
    }

    fn statement(&mut self) {
        self.fuel = self.fuel.saturating_sub(1);
        let may_nest = self.depth < 4 && self.fuel > 0;
        match self.choose(&self.plan.statements) {
            Statement::Access => self.access(),
            Statement::Input => drop(self.load_any_input()),
            Statement::Atomic => self.atomic(),
            Statement::Buffer => self.buffer_access(),
            Statement::Exchange if self.divergence == 0 => self.exchange(),
            Statement::Wave => self.wave_operation(),
            Statement::Call if !self.callees.is_empty() => self.call(),
            Statement::Alloca => self.grow_frame(),
            Statement::Pressure if self.rng.u8(..3) == 0 => self.pressure(),
            Statement::If if may_nest => self.if_else(),
            Statement::Switch if may_nest => self.switch(),
            Statement::Loop if may_nest => self.repeat(),
            Statement::Tangle if may_nest => self.tangle(),
            Statement::Endless if may_nest => self.endless_loop(),
            Statement::Poison => self.poison(),
            Statement::Pointers => self.compare_pointers(),
            Statement::Leave => self.leave(),
            _ => self.arithmetic(),
        }
    }

    /// Makes many values that stay live until the end of the scope.
    fn pressure(&mut self) {
        let (ty, is_uniform) = (self.any_type(), self.rng.bool());
        for _ in 0..self.rng.u32(8..32).div_ceil(ty.dwords().max(ty.lanes.into())) {
            self.load_input(ty, is_uniform);
        }
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn any_type(&mut self) -> Type {
        self.choose(&self.plan.types)
    }

    fn any_pointer_type(&mut self) -> Type {
        Type::ptr(self.choose(&self.plan.spaces))
    }

    fn be_uniform(&mut self) -> bool {
        self.rng.u8(..8) < self.plan.uniformity
    }

    fn add(&mut self, value: Value, is_uniform: bool) -> Value {
        self.pool.push(Known { value, is_uniform, is_used: false });
        value
    }

    /// A value from the pool, most likely a recent one.
    fn find(&mut self, is_uniform: bool, suits: impl Fn(Type) -> bool) -> Option<Value> {
        let suits = |known: &Known| (known.is_uniform || !is_uniform) && suits(self.b.ty(known.value));
        let found: Vec<usize> = (0..self.pool.len()).rev().filter(|&index| suits(&self.pool[index])).collect();
        let reach = if self.rng.bool() { found.len().min(2) } else { found.len() };
        let known = &mut self.pool[*found.get(self.rng.usize(..reach.max(1)))?];
        known.is_used = true;
        Some(known.value)
    }

    /// A value of a type, which is uniform if it has to be. A pointer is to a region, and never uniform.
    fn pick(&mut self, ty: Type, is_uniform: bool) -> Value {
        let found = if self.rng.u8(..6) > 0 { self.find(is_uniform, |other| other == ty) } else { None };
        match (found, ty.space()) {
            (Some(value), _) => value,
            (_, Some(space)) => self.regions[self.plan.spaces.iter().position(|&other| other == space).unwrap()],
            _ if ty.lane() == Type::I1 && self.rng.u8(..16) > 0 => self.comparison(ty.lanes, is_uniform),
            _ => match self.rng.u8(..3) {
                0 => self.constant(ty),
                1 => self.conversion(ty, is_uniform),
                _ => self.load_input(ty, is_uniform),
            },
        }
    }

    /// An operand for arithmetic, which is a constant more often.
    fn operand(&mut self, ty: Type, is_uniform: bool) -> Value {
        if self.rng.u8(..3) == 0 { self.constant(ty) } else { self.pick(ty, is_uniform) }
    }

    /// An `i32` that is at most `mask`.
    fn small(&mut self, mask: u32, is_uniform: bool) -> Value {
        let value = self.pick(Type::I32, is_uniform);
        self.b.binary(Op::And, value, mask)
    }
}
