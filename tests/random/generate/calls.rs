//! Functions, calls of every kind, and frames that grow.

use fastrand::Rng;
use wavelift_ir::{
    AddressSpace, Axis, Builder, Builtin, Func, FunctionPointer, Global, GlobalData, Inlining, Module, Op, Type, Value,
};

use super::{GLOBAL, Generator, Plan, REGION_BYTES};

const FLAT: Type = Type::ptr(AddressSpace::Flat);

/// Which calls a program has beside those that are inlined.
#[derive(Clone, Copy)]
pub(super) struct Calls {
    stay: bool,
    recurse: bool,
    use_pointers: bool,
}

impl Calls {
    pub fn choose(rng: &mut Rng) -> Calls {
        Calls { stay: rng.bool(), recurse: rng.u8(..3) == 0, use_pointers: rng.u8(..3) == 0 }
    }

    /// Whether frames must be small, to fit the stack that a launch gives by default.
    pub fn have_unknown_depth(self) -> bool {
        self.recurse || self.use_pointers
    }
}

/// Functions of one type. After the pointers, each takes how many times it may still call itself.
#[derive(Clone)]
pub(super) struct Callee {
    functions: Vec<Func>,
    /// Pointers to them, if there are two.
    table: Option<Global>,
    params: Vec<Type>,
    results: Vec<Type>,
}

pub(super) fn callee(rng: &mut Rng, module: &mut Module, plan: &Plan, earlier: &[Callee]) -> Callee {
    let mut types = |count| (0..count).map(|_| plan.types[rng.usize(..plan.types.len())]).collect::<Vec<_>>();
    let (params, results) = (types(3), types(earlier.len() + 1));
    let mut callee = Callee { functions: Vec::new(), table: None, params, results };
    for _ in 0..1 + u8::from(plan.calls.use_pointers && rng.u8(..4) > 0) {
        let func = function(rng, module, plan, earlier, &callee);
        callee.functions.push(func);
    }
    if let [first, second] = callee.functions[..] {
        let functions = [(0, first), (8, second)].map(|(offset, target)| FunctionPointer { offset, target }).to_vec();
        let table = GlobalData::new(format!("helpers{}", earlier.len()), AddressSpace::Constant, 16, 8);
        callee.table = Some(module.globals.push(GlobalData { functions, ..table }));
    }
    callee
}

fn function(rng: &mut Rng, module: &mut Module, plan: &Plan, earlier: &[Callee], own: &Callee) -> Func {
    let name = format!("helper{}", module.functions.len());
    let mut b = Builder::function(module, name, &own.results);
    if plan.calls.stay && rng.u8(..4) > 0 {
        b.set_inlining(Inlining::Never);
    }
    let pointers = [GLOBAL; 3].map(|ty| b.param("", ty));
    let mut generator = Generator::new(b, rng, plan, earlier, pointers);
    // A callee cannot know that the whole group calls it.
    (generator.divergence, generator.fuel, generator.is_kernel) = (1, 6, false);
    for ty in plan.spaces.iter().map(|&space| Type::ptr(space)) {
        let region = generator.b.param("", ty);
        generator.regions.push(region);
    }
    let rounds = generator.b.param("", Type::I32);
    for &ty in &own.params {
        let value = generator.b.param("", ty);
        generator.add(value, false);
    }
    for builtin in [Builtin::LocalId(Axis::X), Builtin::GroupId(Axis::X)] {
        if generator.rng.u8(..4) == 0 {
            let value = generator.b.builtin(builtin);
            generator.add(value, false);
        }
    }
    if plan.spaces.contains(&AddressSpace::Private) && generator.rng.bool() {
        let own = generator.private_region();
        generator.add(own, false);
    }
    if plan.calls.recurse && generator.rng.bool() {
        generator.access();
        generator.arithmetic();
        generator.recurse(own, rounds);
    }
    generator.finish(&own.results)
}

impl Generator<'_> {
    pub(super) fn call(&mut self) {
        let callee = &self.callees[self.rng.usize(..self.callees.len())];
        let is_uniform = self.be_uniform();
        let rounds = self.small(if self.depth == 0 && self.is_kernel { 3 } else { 1 }, is_uniform);
        let args = self.call_arguments(callee, rounds);
        self.fuel = self.fuel.saturating_sub(3);
        let results = match (callee.table, self.rng.u8(..4)) {
            (Some(table), 0 | 1) => {
                let (table, index) = (self.b.address_of(table), self.small(1, is_uniform));
                let pointer = self.b.load_element(FLAT, table, index);
                self.b.call_indirect(pointer, &args, &callee.results)
            }
            (Some(_), 2) => {
                let [first, second] = [0, 1].map(|index| self.b.function_address(callee.functions[index]));
                let condition = self.pick(Type::I1, is_uniform);
                let pointer = self.b.select(condition, first, second);
                self.b.call_indirect(pointer, &args, &callee.results)
            }
            _ => self.b.call(callee.functions[0], &args),
        };
        for result in results {
            self.add(result, false);
        }
    }

    fn call_arguments(&mut self, callee: &Callee, rounds: Value) -> Vec<Value> {
        let mut args = vec![self.input, self.record, self.output];
        args.extend(self.plan.spaces.iter().map(|&space| self.pick(Type::ptr(space), false)));
        args.push(rounds);
        args.extend(callee.params.iter().map(|&ty| self.pick(ty, false)));
        args
    }

    /// Calls the function that is being made, unless `rounds` is 0.
    fn recurse(&mut self, own: &Callee, rounds: Value) {
        let fewer = self.b.binary(Op::Sub, rounds, 1);
        let args = self.call_arguments(own, fewer);
        let otherwise: Vec<Value> = own.results.iter().map(|&ty| self.pick(ty, false)).collect();
        let join = self.label(own.results.iter().map(|&ty| (ty, false)).collect(), false);
        let again = self.b.new_block();
        self.b.switch(rounds, (again, &[]), &[(0, join.block, &otherwise)]);
        self.b.continue_in(again);
        let results = self.b.call(self.b.id(), &args);
        self.b.jump(join.block, &results);
        self.enter(&join);
    }

    /// Fills memory whose size is not constant, perhaps calls, reads it and frees it.
    pub(super) fn grow_frame(&mut self) {
        let saved = self.b.emit(Op::StackSave, Type::ptr(AddressSpace::Private), &[]);
        let (is_uniform, align) = (self.be_uniform(), self.choose(&[16, 16, 64]));
        let extra = self.small(48, is_uniform);
        let bytes = self.b.binary(Op::Add, extra, REGION_BYTES);
        let start = self.b.alloca(bytes, align);
        let region = self.b.element(Type::I8, start, extra);
        self.fill(region);
        if !self.callees.is_empty() && self.rng.bool() {
            self.call();
        }
        let index = self.small(15, false);
        let value = self.b.load_element(Type::I32, region, index);
        self.add(value, false);
        self.b.emit(Op::StackRestore, Type::VOID, &[saved]);
    }
}
