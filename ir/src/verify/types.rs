//! The types and attributes that each operation takes.

use super::code::Code;
use super::data::MAX_ALIGN_LOG2;
use crate::intrinsic::{Role, Row};
use crate::*;

/// The rule that an instruction breaks, worded to follow its name.
type Checked = Result<(), &'static str>;

fn rule(holds: bool, text: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(text) }
}

/// Slices of these would be compared in a loop.
fn is<const N: usize>(args: &[Code], expected: [Code; N]) -> bool {
    args.len() == N && (0..N).all(|index| args[index] == expected[index])
}

#[cold]
pub(super) fn explain(body: &Body, inst: &Inst, rule: &str) -> Error {
    let args = inst.args.as_slice(&body.lists).iter().take(20).map(|&arg| body.ty(arg).to_string());
    let args = args.collect::<Vec<_>>().join(", ");
    Error::new(inst.position, format!("`{}` {rule}; here it is ({args}) -> {}", inst.op.mnemonic(), inst.ty))
}

/// `ty` is the type of the result.
#[inline(always)]
pub(super) fn check(module: &Module, body: &Body, inst: &Inst, ty: Code, args: &[Code]) -> Checked {
    use Op::*;
    let op = &inst.op;
    if matches!(op, Store(_) | BufferStore(_) | Fence(..) | Barrier | BarrierSignal | BarrierWait)
        || matches!(op, LoadToLocal(_) | AsyncMark | AsyncWait(_) | Trap | SetMode(_) | Call(_) | Asm(_))
        || matches!(op, CallIndirect(_) | StackRestore)
        || matches!(op, CallDwords if ty == Code::VOID)
        || matches!((op, args), (Matrix(_), [_, _, _, half]) if half.is_vector())
        || matches!(op, Intrinsic(intrinsic) if intrinsic.row().ty() == Type::VOID)
    {
        rule(ty == Code::VOID, "gives no value")?;
    } else {
        rule(ty.is_valid(), "needs a result with a valid type")?;
    }
    let (bools, ints) = (Code::I1.by(ty.lanes()), Code::I32.by(ty.lanes()));
    let first = args.first().copied().unwrap_or(Code::VOID);
    let converts = args.len() == 1 && first.lanes() == ty.lanes();
    match *op {
        Add | Sub | Mul | UMulHi | SMulHi | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr | UMin
        | UMax | SMin | SMax | UAddSat | SAddSat | USubSat | SSubSat => {
            rule(ty.is_int() && is(args, [ty; 2]), "takes two integers of the result's type")
        }
        Abs | Clz | Ctz | Popcount | BitReverse => {
            rule(ty.is_int() && is(args, [ty]), "takes an integer of the result's type")
        }
        ByteSwap => {
            rule(ty.is_int() && ty.lane_bits().is_multiple_of(8) && is(args, [ty]), "takes and gives whole bytes")
        }
        FunnelShl | FunnelShr => rule(ty.is_int() && is(args, [ty; 3]), "takes three integers of the result's type"),
        UBitField | SBitField | BytePermute => rule(ty == ints && is(args, [ty; 3]), "is (i32, i32, i32) -> i32"),
        ICmp(_) => rule(
            (first.is_int() || first.is_pointer()) && is(args, [first; 2]) && ty == Code::I1.by(first.lanes()),
            "takes two integers or pointers of one type and gives i1",
        ),
        FAdd | FSub | FMul | FDiv | FRem | CopySign | FMin | FMax | FMinimum | FMaximum => {
            rule(ty.is_real() && is(args, [ty; 2]), "takes two of f16, f32 or f64, like the result")
        }
        Fma | FMulAdd => rule(ty.is_real() && is(args, [ty; 3]), "takes three of f16, f32 or f64, like the result"),
        FNeg | FAbs | Sqrt | Round(_) | Canonicalize | FrexpMantissa | Fract | Math(_) | Native(_) => {
            rule(ty.is_real() && is(args, [ty]), "takes an f16, f32 or f64, like the result")
        }
        Ldexp => rule(ty.is_real() && is(args, [ty, ints]), "takes a float like the result, and an i32"),
        FrexpExponent => rule(converts && first.is_real() && ty == ints, "takes a float and gives i32"),
        FCmp(cond) => rule(
            first.is_real()
                && is(args, [first; 2])
                && ty == Code::I1.by(first.lanes())
                && FloatCond::all().contains(cond),
            "takes two of f16, f32 or f64 and gives i1",
        ),
        FClass => {
            rule(first.is_real() && is(args, [first.by(ty.lanes()), ints]) && ty == bools, "is (float, i32) -> i1")
        }
        Trunc => rule(converts && first.is_int() && ty.is_int() && ty.bits() < first.bits(), "narrows an integer"),
        ZExt | SExt => rule(converts && first.is_int() && ty.is_int() && ty.bits() > first.bits(), "widens an integer"),
        FConvert => rule(converts && first.is_float() && ty.is_float() && ty != first, "changes the type of a float"),
        FToU | FToS => rule(converts && first.is_float() && ty.is_int(), "takes a float and gives an integer"),
        UToF | SToF => rule(converts && first.is_int() && ty.is_float(), "takes an integer and gives a float"),
        Bitcast => rule(args.len() == 1 && first.bits() == ty.bits(), "takes a value of the result's size"),
        SpaceCast => rule(converts && first.is_pointer() && ty.is_pointer(), "takes and gives a pointer"),
        IsInSpace(space) => rule(
            space.pointer_bits() == 32 && is(args, [Code::ptr(AddressSpace::Flat).by(ty.lanes())]) && ty == bools,
            "is (ptr.flat) -> i1, for local or private memory",
        ),
        Select => {
            rule(is(args, [Code::I1, ty, ty]) || is(args, [bools, ty, ty]), "takes an i1 and two of the result's type")
        }
        GetMode(field) | SetMode(field) if field.width == 0 || field.mask().count_ones() != field.width.into() => {
            Err("needs a field within 32 bits")
        }
        GetMode(_) => rule(args.is_empty() && ty == Code::I32, "is () -> i32"),
        SetMode(_) => rule(is(args, [Code::I32]), "takes an i32"),
        Pin => rule(is(args, [ty]) && !ty.is_pointer(), "takes a number of the result's type"),
        Freeze => rule(is(args, [ty]), "takes a value of the result's type"),
        Vector => rule(
            ty.is_vector() && args.len() == ty.lanes().into() && args.iter().all(|&arg| arg == ty.lane()),
            "takes one scalar for each lane of the result",
        ),
        Extract => {
            rule(first.is_vector() && is(args, [first, Code::I32]) && ty == first.lane(), "is (vector, i32) -> lane")
        }
        Insert => rule(ty.is_vector() && is(args, [ty, ty.lane(), Code::I32]), "is (vector, lane, i32) -> vector"),
        PtrAdd => rule(
            ty.is_pointer() && is(args, [ty, ty.as_ints()]),
            "takes a pointer like the result, and an integer of the pointer's width",
        ),
        Load(ref access) | Store(ref access) | Atomic(_, ref access) => check_access(op, access, ty, args),
        BufferLoad(ref access) | BufferStore(ref access) | BufferAtomic(_, ref access) => {
            check_data(op, access.width, ty, after_buffer_address(access, args)?).map(drop)
        }
        LoadToLocal(LocalLoad { bytes, ref source, .. }) => {
            let is_pointer = first == Code::ptr(AddressSpace::Global) && !source.structured;
            let rest = if is_pointer { &args[1..] } else { after_buffer_address(source, args)? };
            rule(is(rest, [Code::ptr(AddressSpace::Local)]), "takes a source and then a ptr.local")?;
            rule(matches!(bytes, 1 | 2 | 4 | 12 | 16) && source.width == Width::Whole, "loads 1, 2, 4, 12 or 16 bytes")
        }
        LoadTransposed(bits) => rule(
            [AddressSpace::Local, AddressSpace::Global].into_iter().any(|space| is(args, [Code::ptr(space)]))
                && matches!((bits, ty.bits()), (4, 64) | (6, 96) | (8, 32 | 64) | (16, 64 | 128)),
            "takes a ptr.local or ptr.global, and gives 4 or 8 elements of 8 or 16 bits, or 16 of 4 or 6 bits",
        ),
        Fence(ordering, _, spaces) => rule(
            args.is_empty() && (ordering.acquires() || ordering.releases()) && Spaces::all().contains(spaces),
            "takes no operands, and must acquire or release",
        ),
        AsyncMark | AsyncWait(_) => rule(args.is_empty(), "takes no operands"),
        Barrier | BarrierSignal | BarrierWait | Trap => rule(args.is_empty(), "takes no operands"),
        Builtin(builtin) => {
            rule(args.is_empty() && Some(ty) == builtin.ty().map(Code::of), "takes nothing and has a fixed type")
        }
        Kernarg(offset) => rule(
            args.is_empty() && offset % 4 == 0 && !ty.is_vector() && matches!(ty.bits(), 32 | 64),
            "takes nothing, and gives a scalar of 32 or 64 bits from an offset that is a multiple of 4",
        ),
        GlobalAddr(global) => rule(
            args.is_empty() && module.globals.get(global).is_some_and(|global| ty == Code::ptr(global.space)),
            "gives a pointer into the space of a variable of this module",
        ),
        FuncAddr(func) => rule(
            args.is_empty() && module.functions.is_valid(func) && is_wide_pointer(ty),
            "gives a 64-bit pointer to a function of this module",
        ),
        Alloca(align_log2) => rule(
            is(args, [Code::I32])
                && ty == Code::ptr(AddressSpace::Private)
                && align_log2 <= super::data::MAX_ALIGN_LOG2,
            "takes an i32, and gives a ptr.private that is aligned to at most 65536",
        ),
        GrowFrame => rule(
            is(args, [Code::I32]) && ty == Code::ptr(AddressSpace::Private),
            "takes an i32 and gives a ptr.private",
        ),
        StackSave => {
            rule(args.is_empty() && ty == Code::ptr(AddressSpace::Private), "takes nothing and gives a ptr.private")
        }
        StackRestore => rule(is(args, [Code::ptr(AddressSpace::Private)]), "takes a ptr.private"),
        SlotAddr(slot) => rule(
            args.is_empty() && body.slots.is_valid(slot) && ty == Code::ptr(AddressSpace::Private),
            "gives a ptr.private to a slot of this function",
        ),
        Intrinsic(intrinsic) => check_intrinsic(intrinsic.row(), body, inst),
        Wave(kind) => check_wave(kind, ty, args),
        Dot(_) => rule(
            is(args, [first, first, ty]) && first.is_vector() && !ty.is_vector() && sums_products(ty, first),
            "takes two vectors of one type, and an accumulator like the result",
        ),
        Matrix(matrix) => check_matrix(matrix, ty, args),
        Call(func) => {
            let callee = &module.functions.get(func).ok_or("names no function of this module")?.body;
            let params = callee.blocks.get(Block::ENTRY).map_or(&[][..], |entry| callee.list(entry.params));
            let types =
                params.iter().map(|&param| callee.insts.get(param).map_or(Code::VOID, |inst| Code::of(inst.ty)));
            rule(types.eq(args.iter().copied()), "takes the types of the function's parameters")
        }
        CallDwords => rule(
            is_wide_pointer(first) && args[1..].iter().all(|&arg| arg == Code::I32) && (ty == Code::VOID || ty == ints),
            "takes a 64-bit pointer and dwords, and gives dwords",
        ),
        CallIndirect(_) if !is_wide_pointer(first) => Err("takes a 64-bit pointer, and then the arguments"),
        CallIndirect(_) | Asm(_) => {
            let results = module.results_of(*op).ok_or("names no assembly or results of this module")?;
            rule(
                results.iter().map(|&ty| Code::of(ty)).chain(args.iter().copied()).all(Code::is_valid),
                "takes and gives values with valid types",
            )
        }
        Result(index) => {
            if let &[product] = inst.args.as_slice(&body.lists)
                && let (Matrix(_), &[_, _, _, half]) = body.view(product)
            {
                let is_half = body.insts.get(half).is_some_and(|half| half.ty == inst.ty) && inst.ty.is_vector();
                return rule(index < 2 && is_half, "picks a half of a product, with that half's type");
            }
            let results = match inst.args.as_slice(&body.lists) {
                &[call] => match body[call].op {
                    Intrinsic(intrinsic) if intrinsic.row().has_halves => {
                        return rule(index < 2 && inst.ty == intrinsic.row().result, "picks a half, with its type");
                    }
                    op => module.results_of(op),
                },
                _ => None,
            };
            let result = results.and_then(|results| results.get(usize::from(index)));
            rule(result == Some(&inst.ty), "picks a result of a call, with that result's type")
        }
        Param | Const(_) | Undef => Err("cannot be an instruction of a block"),
    }
}

fn is_wide_pointer(ty: Code) -> bool {
    ty.is_pointer() && !ty.is_vector() && ty.bits() == 64
}

fn check_intrinsic(row: &Row, body: &Body, inst: &Inst) -> Checked {
    let args = inst.args.as_slice(&body.lists);
    let has_types = args.iter().map(|&arg| body.ty(arg)).eq(row.params.iter().map(|param| param.ty));
    rule(has_types && inst.ty == row.ty(), "takes and gives other types")?;
    row.params.iter().zip(args).try_for_each(|(param, &arg)| match (param.role, body.as_const(arg)) {
        (Role::Immediate(..), None) => Err("needs a constant where it is given a variable"),
        (Role::Immediate(_, bits), Some(value)) => rule(value >> bits == 0, "has a constant that is out of range"),
        _ => Ok(()),
    })
}

fn check_matrix(matrix: Matrix, ty: Code, args: &[Code]) -> Checked {
    let &[a, b, sum, ref rest @ ..] = args else { return Err("takes two factors and an accumulator") };
    let is_typed = matrix.elements == [None; 2];
    let suits = a.lane() == b.lane() && (sums_products(sum, a) || sum.lane() == a.lane());
    rule(suits || !is_typed, "takes two factors of one type, and an accumulator that can sum their products")?;
    rule(is_typed || !matrix.elements.contains(&None), "names the elements of both factors or of neither")?;
    rule([a, b, sum].iter().all(|arg| arg.is_valid() && !arg.is_pointer()), "takes numbers")?;
    let fits = match *rest {
        [half] if half.is_vector() => half == sum,
        [] | [Code::I32] | [Code::I32, Code::I32] => ty == sum,
        _ => false,
    };
    rule(fits, "takes an accumulator like the result, and then `i32` indices, two `i32` scales or a second half")?;
    let in_range =
        matrix.cbsz < 8 && matrix.abid < 16 && matrix.blgp < 8 && matrix.scale_bytes.iter().all(|&it| it < 4);
    rule(in_range, "has a `cbsz`, `abid`, `blgp` or scale byte that is out of range")
}

fn sums_products(sum: Code, factor: Code) -> bool {
    match sum.lane_bits() {
        32 if sum.is_int() => factor.is_int() && (2..=16).contains(&factor.lane_bits()),
        32 if sum.is_float() => factor.is_float() && factor.lane_bits() == 16,
        16 if sum.is_float() => factor.lane() == sum.lane(),
        _ => false,
    }
}

fn after_buffer_address<'a>(access: &BufferAccess, args: &'a [Code]) -> Result<&'a [Code], &'static str> {
    let address = &[Code::I32.by(4), Code::I32, Code::I32, Code::I32][..3 + usize::from(access.structured)];
    args.strip_prefix(address).ok_or("takes a <4 x i32>, two i32 offsets, and if structured an index")
}

fn check_access(op: &Op, access: &Access, ty: Code, args: &[Code]) -> Checked {
    let pointer = args.first().filter(|pointer| pointer.is_pointer() && !pointer.is_vector());
    let pointer = *pointer.ok_or("takes a pointer first")?;
    let in_memory = check_data(op, access.width, ty, &args[1..])?;
    rule(access.align_log2 <= MAX_ALIGN_LOG2, "has too large an alignment")?;
    rule(pointer != Code::ptr(AddressSpace::Constant) || matches!(op, Op::Load(_)), "cannot write to constant memory")?;
    match (op, access.ordering) {
        (Op::Atomic(..), Ordering::NotAtomic) => Err("needs an ordering"),
        (_, Ordering::NotAtomic) => Ok(()),
        (Op::Load(_), Ordering::Release | Ordering::AcqRel) => Err("cannot release"),
        (Op::Store(_), Ordering::Acquire | Ordering::AcqRel) => Err("cannot acquire"),
        _ => rule(
            matches!(in_memory.bits().div_ceil(8), bytes @ (1 | 2 | 4 | 8) if access.align() >= bytes),
            "is atomic only on 1, 2, 4 or 8 bytes, aligned to their size",
        ),
    }
}

/// Checks the operands after the address, and gives the type in memory.
fn check_data(op: &Op, width: Width, ty: Code, data: &[Code]) -> Result<Code, &'static str> {
    use AtomicOp::*;
    let ty = match (*op, data) {
        (Op::Load(_) | Op::BufferLoad(_), []) => ty,
        (Op::Store(_) | Op::BufferStore(_), &[stored]) if stored != Code::VOID => stored,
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
    rule(width == Width::Whole || ty == Code::I32, "extends to, or truncates from, only an i32")?;
    Ok(if width == Width::Whole { ty } else { Code::of(width.in_memory(Type::I32)) })
}

fn check_wave(kind: WaveOp, ty: Code, args: &[Code]) -> Checked {
    const I32: Code = Code::I32;
    match kind {
        WaveOp::Ballot => rule(is(args, [Code::I1]) && (ty == I32 || ty == Code::I64), "is (i1) -> i32 or i64"),
        WaveOp::ReadFirstLane | WaveOp::Swizzle(_) | WaveOp::PermLane64 => rule(is(args, [ty]), "is (T) -> T"),
        WaveOp::Dpp8(selectors) => {
            rule(is(args, [ty]) && selectors >> 24 == 0, "is (T) -> T, with 24 bits of selectors")
        }
        WaveOp::ReadLane => rule(is(args, [ty, I32]), "is (T, i32) -> T"),
        WaveOp::MaskCountLow | WaveOp::MaskCountHigh => rule(is(args, [I32; 2]) && ty == I32, "is (i32, i32) -> i32"),
        WaveOp::Permute | WaveOp::BackPermute | WaveOp::Shuffle => rule(is(args, [I32, ty]), "is (i32, T) -> T"),
        WaveOp::Dpp { row_mask, bank_mask, .. } => {
            rule(is(args, [ty; 2]) && row_mask | bank_mask < 16, "is (T, T) -> T, with masks of 4 bits")
        }
        WaveOp::PermLane16 { .. } => rule(is(args, [ty, ty, I32, I32]), "is (T, T, i32, i32) -> T"),
        WaveOp::Reduce(reduction) => {
            let suits = if reduction.op.is_float() { ty.is_real() } else { ty.is_int() };
            rule(is(args, [ty]) && suits, "is (T) -> T, for a type that its operation takes")?;
            let is_odd = matches!(reduction.span, Span::Cluster(size) if !size.is_power_of_two() || size > 64);
            rule(!is_odd, "has clusters of 1, 2, 4, 8, 16, 32 or 64 lanes")
        }
    }
}
