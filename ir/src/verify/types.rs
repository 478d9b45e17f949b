//! The types and attributes that each operation takes.

use super::data::MAX_ALIGN_LOG2;
use crate::*;

/// The rule that an instruction breaks, worded to follow its name.
type Checked = Result<(), &'static str>;

fn rule(holds: bool, text: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(text) }
}

#[cold]
pub(super) fn explain(inst: &Inst, args: &[Type], rule: &str) -> Error {
    let args: Vec<String> = args.iter().take(20).map(Type::to_string).collect();
    let message = format!("`{}` {rule}; here it is ({}) -> {}", inst.op.mnemonic(), args.join(", "), inst.ty);
    Error::new(inst.position, message)
}

#[inline]
pub(super) fn is_value_type(ty: Type) -> bool {
    (1..=64).contains(&ty.lane_bits()) && (1..=Type::MAX_LANES).contains(&ty.lanes)
}

/// A float type that has arithmetic.
fn is_real(ty: Type) -> bool {
    matches!(ty.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64)
}

#[inline]
pub(super) fn check(module: &Module, body: &Body, inst: &Inst, args: &[Type]) -> Checked {
    use Op::*;
    let Inst { op, ty, .. } = *inst;
    if matches!(op, Store(_) | BufferStore(_) | Fence(..) | Barrier | Trap | Call(_) | Asm(_)) {
        rule(ty == Type::VOID, "gives no value")?;
    } else {
        rule(is_value_type(ty), "needs a result with a valid type")?;
    }
    let (bools, ints) = (Type::I1.by(ty.lanes), Type::I32.by(ty.lanes));
    let first = args.first().copied().unwrap_or(Type::VOID);
    let converts = args.len() == 1 && first.lanes == ty.lanes;
    match op {
        Add | Sub | Mul | UMulHi | SMulHi | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr | UMin
        | UMax | SMin | SMax | UAddSat | SAddSat | USubSat | SSubSat => {
            rule(ty.is_int() && args == [ty; 2], "takes two integers of the result's type")
        }
        Abs | Clz | Ctz | Popcount | BitReverse => {
            rule(ty.is_int() && args == [ty], "takes an integer of the result's type")
        }
        ByteSwap => rule(ty.is_int() && ty.lane_bits() % 8 == 0 && args == [ty], "takes and gives whole bytes"),
        FunnelShl | FunnelShr => rule(ty.is_int() && args == [ty; 3], "takes three integers of the result's type"),
        UBitField | SBitField | BytePermute => rule(ty == ints && args == [ty; 3], "is (i32, i32, i32) -> i32"),
        ICmp(_) => rule(
            (first.is_int() || first.space().is_some()) && args == [first; 2] && ty == Type::I1.by(first.lanes),
            "takes two integers or pointers of one type and gives i1",
        ),
        FAdd | FSub | FMul | FDiv | FRem | CopySign | FMin | FMax | FMinimum | FMaximum => {
            rule(is_real(ty) && args == [ty; 2], "takes two of f16, f32 or f64, like the result")
        }
        Fma | FMulAdd => rule(is_real(ty) && args == [ty; 3], "takes three of f16, f32 or f64, like the result"),
        FNeg | FAbs | Sqrt | Round(_) | Canonicalize | FrexpMantissa | Fract | Math(_) | Native(_) => {
            rule(is_real(ty) && args == [ty], "takes an f16, f32 or f64, like the result")
        }
        Ldexp => rule(is_real(ty) && args == [ty, ints], "takes a float like the result, and an i32"),
        FrexpExponent => rule(converts && is_real(first) && ty == ints, "takes a float and gives i32"),
        FCmp(cond) => rule(
            is_real(first) && args == [first; 2] && ty == Type::I1.by(first.lanes) && FloatCond::all().contains(cond),
            "takes two of f16, f32 or f64 and gives i1",
        ),
        FClass => rule(is_real(first) && args == [first.by(ty.lanes), ints] && ty == bools, "is (float, i32) -> i1"),
        Trunc => rule(converts && first.is_int() && ty.is_int() && ty.bits() < first.bits(), "narrows an integer"),
        ZExt | SExt => rule(converts && first.is_int() && ty.is_int() && ty.bits() > first.bits(), "widens an integer"),
        FConvert => rule(converts && first.is_float() && ty.is_float() && ty != first, "changes the type of a float"),
        FToU | FToS => rule(converts && first.is_float() && ty.is_int(), "takes a float and gives an integer"),
        UToF | SToF => rule(converts && first.is_int() && ty.is_float(), "takes an integer and gives a float"),
        Bitcast => rule(args.len() == 1 && first.bits() == ty.bits(), "takes a value of the result's size"),
        SpaceCast => rule(converts && first.space().is_some() && ty.space().is_some(), "takes and gives a pointer"),
        IsInSpace(space) => rule(
            space.pointer_bits() == 32 && args == [Type::ptr(AddressSpace::Flat).by(ty.lanes)] && ty == bools,
            "is (ptr.flat) -> i1, for local or private memory",
        ),
        Select => {
            rule(args == [Type::I1, ty, ty] || args == [bools, ty, ty], "takes an i1 and two of the result's type")
        }
        Vector => rule(
            ty.is_vector() && args.len() == ty.lanes.into() && args.iter().all(|&arg| arg == ty.lane()),
            "takes one scalar for each lane of the result",
        ),
        Extract => {
            rule(first.is_vector() && args == [first, Type::I32] && ty == first.lane(), "is (vector, i32) -> lane")
        }
        Insert => rule(ty.is_vector() && args == [ty, ty.lane(), Type::I32], "is (vector, lane, i32) -> vector"),
        PtrAdd => rule(
            ty.space().is_some() && args == [ty, Type::int(ty.lane_bits() as u8).by(ty.lanes)],
            "takes a pointer like the result, and an integer of the pointer's width",
        ),
        Load(access) | Store(access) | Atomic(_, access) => check_access(op, access, ty, args),
        BufferLoad(access) | BufferStore(access) | BufferAtomic(_, access) => {
            let address = &[Type::I32.by(4), Type::I32, Type::I32, Type::I32][..3 + usize::from(access.structured)];
            let data =
                args.strip_prefix(address).ok_or("takes a <4 x i32>, two i32 offsets, and if structured an index")?;
            check_data(op, access.width, ty, data).map(drop)
        }
        Fence(ordering, _, spaces) => rule(
            args.is_empty() && (ordering.acquires() || ordering.releases()) && Spaces::all().contains(spaces),
            "takes no operands, and must acquire or release",
        ),
        Barrier | Trap => rule(args.is_empty(), "takes no operands"),
        Builtin(builtin) => rule(args.is_empty() && Some(ty) == builtin.ty(), "takes nothing and has a fixed type"),
        Kernarg(offset) => rule(
            args.is_empty() && offset % 4 == 0 && !ty.is_vector() && matches!(ty.bits(), 32 | 64),
            "takes nothing, and gives a scalar of 32 or 64 bits from an offset that is a multiple of 4",
        ),
        GlobalAddr(global) => rule(
            args.is_empty() && module.globals.get(global).is_some_and(|global| ty == Type::ptr(global.space)),
            "gives a pointer into the space of a variable of this module",
        ),
        SlotAddr(slot) => rule(
            args.is_empty() && body.slots.is_valid(slot) && ty == Type::ptr(AddressSpace::Private),
            "gives a ptr.private to a slot of this function",
        ),
        Wave(kind) => check_wave(kind, ty, args),
        Dot(_) => rule(
            args == [first, first, ty] && first.is_vector() && !ty.is_vector() && sums_products(ty, first),
            "takes two vectors of one type, and an accumulator like the result",
        ),
        Matrix(_) => rule(
            args == [first, first, ty] && ty.is_vector() && (sums_products(ty, first) || ty.lane() == first.lane()),
            "takes two factors of one type, and an accumulator like the result",
        ),
        Call(func) => {
            let callee = &module.functions.get(func).ok_or("names no function of this module")?.body;
            let params = callee.blocks.get(Block::ENTRY).map_or(&[][..], |entry| callee.list(entry.params));
            let types = params.iter().map(|&param| callee.insts.get(param).map_or(Type::VOID, |inst| inst.ty));
            rule(types.eq(args.iter().copied()), "takes the types of the function's parameters")
        }
        Asm(asm) => {
            let results = &module.asms.get(asm).ok_or("names no assembly of this module")?.results;
            rule(results.iter().chain(args).all(|&ty| is_value_type(ty)), "takes and gives values with valid types")
        }
        Result(index) => {
            let results = match inst.args.as_slice(&body.lists) {
                &[call] => match body[call].op {
                    Call(func) => module.functions.get(func).map(|function| &function.results),
                    Asm(asm) => module.asms.get(asm).map(|asm| &asm.results),
                    _ => None,
                },
                _ => None,
            };
            let result = results.and_then(|results| results.get(usize::from(index)));
            rule(result == Some(&ty), "picks a result of a call, with that result's type")
        }
        Param | Const(_) | Undef => Err("cannot be an instruction of a block"),
    }
}

fn sums_products(sum: Type, factor: Type) -> bool {
    match sum.scalar {
        Scalar::Int(32) => factor.is_int() && (2..=16).contains(&factor.lane_bits()),
        Scalar::F32 => factor.is_float() && factor.lane_bits() == 16,
        Scalar::F16 | Scalar::Bf16 => factor.scalar == sum.scalar,
        _ => false,
    }
}

fn check_access(op: Op, access: Access, ty: Type, args: &[Type]) -> Checked {
    let space = args.first().filter(|pointer| !pointer.is_vector()).and_then(|pointer| pointer.space());
    let space = space.ok_or("takes a pointer first")?;
    let bytes = check_data(op, access.width, ty, &args[1..])?.bytes();
    rule(access.align_log2 <= MAX_ALIGN_LOG2, "has too large an alignment")?;
    rule(space != AddressSpace::Constant || matches!(op, Op::Load(_)), "cannot write to constant memory")?;
    match (op, access.ordering) {
        (Op::Atomic(..), Ordering::NotAtomic) => Err("needs an ordering"),
        (_, Ordering::NotAtomic) => Ok(()),
        (Op::Load(_), Ordering::Release | Ordering::AcqRel) => Err("cannot release"),
        (Op::Store(_), Ordering::Acquire | Ordering::AcqRel) => Err("cannot acquire"),
        _ => rule(
            matches!(bytes, 1 | 2 | 4 | 8) && access.align() >= bytes,
            "is atomic only on 1, 2, 4 or 8 bytes, aligned to their size",
        ),
    }
}

/// Checks the operands after the address, and gives the type in memory.
fn check_data(op: Op, width: Width, ty: Type, data: &[Type]) -> Result<Type, &'static str> {
    use AtomicOp::*;
    let ty = match (op, data) {
        (Op::Load(_) | Op::BufferLoad(_), []) => ty,
        (Op::Store(_) | Op::BufferStore(_), &[stored]) if stored != Type::VOID => stored,
        (Op::Atomic(kind, _) | Op::BufferAtomic(kind, _), _) => {
            let count = 1 + usize::from(kind == CompareSwap);
            rule(data == &[ty; 2][..count] && width == Width::Whole, "takes an address and values like the result")?;
            let suits = match kind {
                Swap | CompareSwap => true,
                FAdd | FSub | FMin | FMax | FMinimum | FMaximum => ty.is_float(),
                _ => ty.is_int() && !ty.is_vector(),
            };
            rule(suits && matches!(ty.bits(), 8 | 16 | 32 | 64), "does not work on this type")?;
            ty
        }
        _ => return Err("takes an address and, to store, a value"),
    };
    rule(width == Width::Whole || ty == Type::I32, "extends to, or truncates from, only an i32")?;
    Ok(width.in_memory(ty))
}

fn check_wave(kind: WaveOp, ty: Type, args: &[Type]) -> Checked {
    const I32: Type = Type::I32;
    match kind {
        WaveOp::Ballot => rule(args == [Type::I1] && (ty == I32 || ty == Type::I64), "is (i1) -> i32 or i64"),
        WaveOp::ReadFirstLane | WaveOp::Swizzle(_) | WaveOp::PermLane64 => rule(args == [ty], "is (T) -> T"),
        WaveOp::ReadLane => rule(args == [ty, I32], "is (T, i32) -> T"),
        WaveOp::MaskCountLow | WaveOp::MaskCountHigh => rule(args == [I32; 2] && ty == I32, "is (i32, i32) -> i32"),
        WaveOp::Permute | WaveOp::BackPermute => rule(args == [I32, ty], "is (i32, T) -> T"),
        WaveOp::Dpp { row_mask, bank_mask, .. } => {
            rule(args == [ty; 2] && row_mask | bank_mask < 16, "is (T, T) -> T, with masks of 4 bits")
        }
        WaveOp::PermLane16 { .. } => rule(args == [ty, ty, I32, I32], "is (T, T, i32, i32) -> T"),
    }
}
