//! Calls of functions, intrinsics and inline assembly.

use smallvec::SmallVec;
use wavelift_ir::{AddressSpace, AsmData, Flags, Func, Op, Type, Value};

use super::parts::{Operand, Parts};
use super::{Entity, Lowering, intrinsic, table};
use crate::llvm::Result;
use crate::llvm::records::{Callee, Definition, Instruction, Opcode, Source, Use};
use crate::llvm::types::Ty;

const PREFIX: &str = "llvm.";

type Arguments = SmallVec<[Value; 8]>;

/// A call of an intrinsic.
pub struct Call<'a> {
    /// Without `llvm.`.
    pub full_name: &'a str,
    /// Without the types at its end too.
    pub name: &'a str,
    pub flags: Flags,
    pub ty: Ty,
    pub args: SmallVec<[Operand; 4]>,
    /// What the attributes of the first two arguments say.
    pub aligns: [u32; 2],
    /// The first argument that is a string, such as a rounding, or else empty. Strings are not among `args`.
    pub option: &'a str,
}

/// What follows from the name of an intrinsic, so that no call has to look at it again.
#[derive(Clone, Copy)]
pub struct Intrinsic {
    /// The length of [`Call::name`].
    length: usize,
    is_hint: bool,
    /// The one operation that it is, and how many arguments that takes.
    direct: Option<(Op, usize)>,
    /// The first row of the table that has its name.
    row: Option<wavelift_ir::Intrinsic>,
}

impl Intrinsic {
    pub fn named(name: &str) -> Option<Intrinsic> {
        let full_name = name.strip_prefix(PREFIX)?;
        let name = without_types(full_name);
        let direct = intrinsic::direct(name);
        // Every kernel asks for its ids, and should not pay for a search of the table.
        let row =
            if direct.is_some() || name.starts_with("amdgcn.work") { None } else { table::first_row(full_name, name) };
        Some(Intrinsic { length: name.len(), is_hint: is_hint(name), direct, row })
    }
}

/// Drops the types that an overloaded intrinsic's name ends with, such as `.v4f32.p1`.
fn without_types(mut name: &str) -> &str {
    while let Some(dot) = name.bytes().rposition(|byte| byte == b'.') {
        match &name.as_bytes()[dot + 1..] {
            b"i24" if name.starts_with("amdgcn.mul") => break,
            [b'i' | b'f' | b'v' | b'p', b'0'..=b'9', ..] | b"bf16" | b"half" | b"bfloat" | b"float" | b"double" => {}
            _ => break,
        }
        name = &name[..dot];
    }
    name
}

/// Whether an intrinsic only informs an optimiser, a scheduler or a debugger.
fn is_hint(name: &str) -> bool {
    matches!(
        name,
        "lifetime.start"
            | "lifetime.end"
            | "assume"
            | "experimental.noalias.scope.decl"
            | "dbg.value"
            | "dbg.declare"
            | "dbg.assign"
            | "dbg.label"
            | "invariant.end"
            | "donothing"
            | "sideeffect"
            | "fake.use"
            | "prefetch"
            | "var.annotation"
            | "pseudoprobe"
            | "va_end"
            | "amdgcn.s.prefetch.data"
            | "amdgcn.s.buffer.prefetch.data"
            | "amdgcn.s.wait.bvhcnt"
            | "amdgcn.s.wait.expcnt"
            | "amdgcn.s.wait.samplecnt"
            | "amdgcn.iglp.opt"
            | "amdgcn.s.nop"
    )
}

impl Lowering<'_> {
    pub fn call(&mut self, inst: &Instruction, mut uses: &[Use], callee: Callee) -> Result<Option<Parts>> {
        let Opcode::Call { aligns_log2, has_bundles, fixed, .. } = inst.opcode else { unreachable!("it is a call") };
        let mut args = Arguments::new();
        let op = match callee {
            Callee::Asm { text, constraints } => {
                let [text, constraints] = [text, constraints].map(|run| self.records.string(run).to_owned());
                let results = self.result_types(inst.ty)?;
                Op::Asm(self.module.asms.push(AsmData { text, constraints, results }))
            }
            Callee::Pointer => self.indirect(uses.split_off_first().expect("it is listed"), inst.ty, &mut args)?,
            Callee::Symbol(symbol) => match self.tables.entities[symbol as usize] {
                Entity::Intrinsic(intrinsic) if intrinsic.is_hint && inst.ty == Ty::VOID => return Ok(None),
                _ if has_bundles => return self.unsupported("operand bundles are not supported"),
                Entity::Intrinsic(Intrinsic { direct: Some((op, count)), .. }) if uses.len() == count => {
                    let result = self.lanewise_uses(op, inst.flags, inst.ty, uses)?;
                    return self.checked_result(Some(result), inst.ty, symbol);
                }
                Entity::Intrinsic(intrinsic) => return self.call_intrinsic(inst, uses, symbol, intrinsic, aligns_log2),
                Entity::Printf => return self.printf(inst.ty, uses).map(Some),
                Entity::PrintfAlloc => return self.printf_alloc(inst.ty, uses).map(Some),
                Entity::Function(func)
                    if let (None, Some(callee)) = (fixed, self.mismatched(symbol, inst.ty, uses)) =>
                {
                    return self.call_with_casts(func, callee, inst.ty, uses);
                }
                Entity::Function(func) => Op::Call(func),
                Entity::Alias(Use { value: Source::Symbol(aliasee), position, .. }) => {
                    return self.nested(position, |this| this.call(inst, uses, Callee::Symbol(aliasee)));
                }
                Entity::Undefined => Op::Call(self.import_function(symbol, inst.ty, uses, fixed)?),
                _ => {
                    let ty = Ty::Single(Type::ptr(AddressSpace::Flat));
                    self.indirect(
                        &Use { value: Source::Symbol(symbol), ty, position: inst.position },
                        inst.ty,
                        &mut args,
                    )?
                }
            },
        };
        if has_bundles {
            return self.unsupported("operand bundles are not supported");
        }
        let Some((uses, variable)) = uses.split_at_checked(fixed.map_or(uses.len(), usize::from)) else {
            return self.invalid("this call has fewer arguments than its type says");
        };
        for used in uses {
            let parts = self.operand(used)?.parts;
            args.extend(self.out.values(parts));
            self.out.listed_parts += self.types.layout(used.ty).parts as usize;
            self.check_size()?;
        }
        if fixed.is_some() {
            args.push(self.pack_arguments(variable)?);
        }
        if matches!(op, Op::Asm(_)) && args.len() != uses.len() {
            return self
                .unsupported("an operand of inline assembly must be a scalar of up to 64 bits or a short vector");
        }
        self.call_with_results(op, inst.ty, &args)
    }

    pub fn result_types(&self, ty: Ty) -> Result<Vec<Type>> {
        Ok(self.leaves(ty)?.iter().map(|leaf| leaf.ty).collect())
    }

    /// Starts a call through a pointer, which is its first operand.
    fn indirect(&mut self, pointer: &Use, result: Ty, args: &mut Arguments) -> Result<Op> {
        // Clang's tables of virtual functions hold global pointers.
        let mut pointer = self.single_operand(pointer)?;
        if self.out.body.ty(pointer) == Type::ptr(AddressSpace::Global) {
            pointer = self.out.typed(Op::SpaceCast, Type::ptr(AddressSpace::Flat), &[pointer]);
        }
        args.push(pointer);
        let results = self.result_types(result)?;
        Ok(Op::CallIndirect(self.module.returns.push(results)))
    }

    #[inline(never)]
    fn call_intrinsic(
        &mut self,
        inst: &Instruction,
        uses: &[Use],
        symbol: u32,
        intrinsic: Intrinsic,
        aligns_log2: [u8; 2],
    ) -> Result<Option<Parts>> {
        let full_name = &self.records.string(self.records.symbols[symbol as usize].name)[PREFIX.len()..];
        let (name, aligns) = (&full_name[..intrinsic.length], aligns_log2.map(|log2| 1 << log2));
        let mut call =
            Call { full_name, name, flags: inst.flags, ty: inst.ty, args: SmallVec::new(), aligns, option: "" };
        for used in uses {
            match used.value {
                Source::Register(name) => return self.read_register(self.records.string(name), &call).map(Some),
                Source::Opaque => return self.unsupported_call(&call),
                Source::Text(text) if call.option.is_empty() => call.option = self.records.string(text),
                Source::Text(_) => {}
                _ => call.args.push(self.operand(used)?),
            }
        }
        let result = match intrinsic.direct {
            Some((op, count)) => Some(self.direct_intrinsic(op, count, &call)?),
            None if let Some(first) = intrinsic.row
                && let Some(row) = self.overload(first, &call)? =>
            {
                self.table_intrinsic(row, &call)?
            }
            None => self.intrinsic(&call)?,
        };
        self.checked_result(result, inst.ty, symbol)
    }

    #[inline(always)]
    fn checked_result(&self, result: Option<Parts>, ty: Ty, intrinsic: u32) -> Result<Option<Parts>> {
        if !result.map_or(Ok(ty == Ty::VOID), |parts| self.has_type(parts, ty))? {
            let name = self.records.name(intrinsic);
            return self.invalid(format!("`{name}` has another result type than this call says"));
        }
        Ok(result)
    }

    /// The types of a function's result and parameters, if a call gives others of the same sizes. HIP's headers declare
    /// some library functions with integers where the library has pointers.
    fn mismatched(&self, symbol: u32, result: Ty, uses: &[Use]) -> Option<Vec<Type>> {
        let Some(Definition::Function(callee)) = &self.records.symbols[symbol as usize].definition else { return None };
        let parameters = callee.parameters.of(&self.records.parameters);
        let arguments = parameters.iter().zip(uses).map(|(parameter, used)| (parameter.ty, used.ty));
        let pairs = std::iter::once((callee.result, result)).chain(arguments);
        if parameters.len() != uses.len() || pairs.clone().all(|(defined, given)| defined == given) {
            return None;
        }
        let castable = |pair| match pair {
            (Ty::Single(defined), Ty::Single(given)) if defined.bits() == given.bits() => Some(defined),
            _ => None,
        };
        pairs.map(castable).collect()
    }

    /// `callee` has the types from [`Lowering::mismatched`].
    fn call_with_casts(&mut self, func: Func, callee: Vec<Type>, ty: Ty, uses: &[Use]) -> Result<Option<Parts>> {
        let mut args = Vec::new();
        for (used, &parameter) in uses.iter().zip(&callee[1..]) {
            let arg = self.single_operand(used)?;
            args.push(self.out.bitcast(arg, parameter));
        }
        let call = self.out.typed(Op::Call(func), Type::VOID, &args);
        let Ty::Single(ty) = ty else { unreachable!("only such a type can be cast") };
        Ok((ty != Type::VOID).then(|| {
            let result = self.out.typed(Op::Result(0), callee[0], &[call]);
            Parts::One(self.out.bitcast(result, ty))
        }))
    }

    fn call_with_results(&mut self, op: Op, ty: Ty, args: &[Value]) -> Result<Option<Parts>> {
        let inst = self.out.typed(op, Type::VOID, args);
        if ty == Ty::VOID {
            return Ok(None);
        }
        let mut count = 0;
        let results = self.each_leaf(ty, |out, leaf| {
            count += 1;
            out.typed(Op::Result(count - 1), leaf.ty, &[inst])
        });
        results.map(Some)
    }

    #[cold]
    pub fn unsupported_call<T>(&self, call: &Call) -> Result<T> {
        self.unsupported(format!("the intrinsic `llvm.{:.100}` is not supported", call.full_name))
    }

    /// The arguments of an intrinsic that takes `N`.
    pub fn arguments<const N: usize>(&self, call: &Call) -> Result<[Operand; N]> {
        match call.args[..].try_into() {
            Ok(args) => Ok(args),
            Err(_) => self.invalid(format!("`llvm.{}` takes {N} arguments, not {}", call.full_name, call.args.len())),
        }
    }

    /// Like [`Lowering::arguments`], where the IR has all their types.
    pub fn values<const N: usize>(&self, call: &Call) -> Result<[Value; N]> {
        let mut values = [Value::from_u32(0); N];
        for (value, operand) in values.iter_mut().zip(self.arguments::<N>(call)?) {
            *value = self.single(operand)?;
        }
        Ok(values)
    }

    /// An argument that must be a constant.
    pub fn immediate(&self, call: &Call, value: Value) -> Result<u64> {
        match self.out.int_constant(value, false) {
            Some(bits) => Ok(bits),
            None => self.invalid(format!("`llvm.{}` needs a constant where it is given a variable", call.full_name)),
        }
    }

    /// The result type, where the IR has it.
    pub fn single_result(&self, call: &Call) -> Result<Type> {
        if let Ty::Single(ty) | Ty::Pointer(ty) = call.ty { Ok(ty) } else { self.unsupported_call(call) }
    }
}
