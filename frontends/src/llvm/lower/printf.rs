//! OpenCL's `printf`: a call appends a record to a buffer, which the runtime prints after the kernel has ended.
//!
//! The buffer starts with two dwords: how many bytes of records it holds, and how many it can. A record is the number
//! of a format and then the arguments. The formats are in the metadata, each as `number:count:size:...:size:text`.

use wavelift_ir::{
    Access, AddressSpace, AtomicOp, Builtin, Exit, Flags, IntCond, Op, Ordering, Position, Scope, Type, Value,
};

use super::Lowering;
use super::parts::Parts;
use crate::emitter::Values;
use crate::llvm::Result;
use crate::llvm::records::Use;
use crate::llvm::types::Ty;

const POINTER: Type = Type::ptr(AddressSpace::Global);
/// Where the buffer's address is among the implicit arguments.
const BUFFER_ARGUMENT: u64 = 72;
const HEADER_BYTES: u64 = 8;

/// The letter that ends each conversion of a format.
fn conversions(format: &str) -> impl Iterator<Item = u8> {
    let mut bytes = format.bytes();
    let next = move || {
        bytes.find(|&byte| byte == b'%')?;
        bytes.find(|byte| b"%cdieEfFgGaAosuxXp".contains(byte))
    };
    std::iter::from_fn(next).filter(|&letter| letter != b'%')
}

/// Writes a format as the runtime expects it.
fn escape(format: &str, into: &mut String) {
    for character in format.chars() {
        match character {
            '\x07' => into.push_str("\\a"),
            '\x08' => into.push_str("\\b"),
            '\x0c' => into.push_str("\\f"),
            '\n' => into.push_str("\\n"),
            '\r' => into.push_str("\\r"),
            '\x0b' => into.push_str("\\v"),
            ':' => into.push_str("\\72"),
            _ => into.push(character),
        }
    }
}

impl Lowering<'_> {
    /// A call of `printf`, which gives 0, or -1 if the buffer is full.
    pub fn printf(&mut self, result: Ty, uses: &[Use]) -> Result<Parts> {
        let (Ty::Single(Type::I32), [format, args @ ..]) = (result, uses) else {
            return self.invalid("`printf` takes a format and gives an `i32`");
        };
        let format = self.single_operand(format)?;
        let Some(Ok(format)) = self.literal(format)?.map(String::from_utf8) else {
            return self.unsupported("the format of `printf` must be a literal of UTF-8 text in constant memory");
        };
        let number = self.module.printf_formats.len() as u64 + 1;
        let (mut fields, mut sizes) = (vec![self.out.scalar(Type::I32, number)], Vec::new());
        for (arg, conversion) in args.iter().zip(conversions(&format)) {
            let values = self.printf_argument(arg, conversion)?;
            sizes.push(values.iter().map(|&value| self.field_size(value)).sum::<u64>());
            fields.extend(values);
        }
        let mut entry = format!("{number}:{}:", sizes.len());
        entry.extend(sizes.iter().map(|size| format!("{size}:")));
        escape(&format, &mut entry);
        self.add_printf_format(entry, self.out.body.position)?;

        let size = self.out.scalar(Type::I32, 4 + sizes.iter().sum::<u64>());
        let (record, fits) = self.reserve_record(size);
        let (fill, after) = (self.out.body.add_block(), self.out.body.add_block());
        self.out.end(Exit::Branch(fits), &[(fill, &[]), (after, &[])]);
        self.out.block = fill.into();
        let mut offset = 0;
        for field in fields {
            self.out.store_at(field, record, offset, Access::aligned(4));
            offset += self.field_size(field);
            self.check_size()?;
        }
        self.out.end(Exit::Jump, &[(after, &[])]);
        self.out.block = after.into();
        let [done, failed] = [0, u64::MAX].map(|status| self.out.scalar(Type::I32, status));
        Ok(Parts::One(self.out.select(fits, done, failed)))
    }

    /// A call of `__printf_alloc`, which gives room for a record of some size, or null.
    pub fn printf_alloc(&mut self, result: Ty, uses: &[Use]) -> Result<Parts> {
        let (Ty::Single(POINTER), [size @ Use { ty: Ty::Single(Type::I32), .. }]) = (result, uses) else {
            return self.invalid("`__printf_alloc` takes an `i32` and gives a global pointer");
        };
        let size = self.single_operand(size)?;
        let (record, fits) = self.reserve_record(size);
        let null = self.out.scalar(POINTER, 0);
        Ok(Parts::One(self.out.select(fits, record, null)))
    }

    pub fn add_printf_format(&mut self, entry: String, position: Position) -> Result<()> {
        // Each use of a format is a copy, so a small input could otherwise take much memory.
        self.count_data(entry.len() as u64, position)?;
        self.module.printf_formats.push(entry);
        Ok(())
    }

    /// The text that a pointer points to, if that is known.
    fn literal(&mut self, pointer: Value) -> Result<Option<Vec<u8>>> {
        let Some((Some(wavelift_ir::link::Symbol::Variable(global)), offset)) = self.evaluate(pointer) else {
            return Ok(None);
        };
        let data = &self.module.globals[global];
        if data.space != AddressSpace::Constant || offset >= data.size.into() {
            return Ok(None);
        }
        let bytes = data.bytes.get(offset as usize..).unwrap_or_default();
        let text: Vec<u8> = bytes.iter().copied().take_while(|&byte| byte != 0).collect();
        self.count_data(text.len() as u64, self.out.body.position).map(|()| Some(text))
    }

    /// What stands for an argument in the record: whole dwords.
    fn printf_argument(&mut self, arg: &Use, conversion: u8) -> Result<Values> {
        let value = self.single_operand(arg)?;
        let ty = self.out.body.ty(value);
        if conversion == b's' && ty.space().is_some() {
            // OpenCL allows only literals. LLVM prints these marks for any other string.
            let mut text = self.literal(value)?.unwrap_or_else(|| b"???".into());
            text.resize((text.len() + 1).next_multiple_of(4), 0);
            let words = text.as_chunks().0.iter();
            return Ok(words.map(|&word| self.out.scalar(Type::I32, u32::from_le_bytes(word).into())).collect());
        }
        Ok(smallvec::smallvec![match self.field_size(value) % 4 {
            0 => value,
            _ if ty.is_float() => self.out.typed(Op::FConvert, Type::F32, &[value]),
            _ => self.out.resize(value, 32, !b"ouxX".contains(&conversion)),
        }])
    }

    fn field_size(&self, value: Value) -> u64 {
        self.types.layout(Ty::Single(self.out.body.ty(value))).size
    }

    /// The address of a new record, and whether it fits. The runtime trusts the count of bytes, so a compare-and-swap
    /// keeps that from passing the end.
    fn reserve_record(&mut self, size: Value) -> (Value, Value) {
        let implicit = self.builtin(Builtin::ImplicitArgPtr, Type::ptr(AddressSpace::Constant));
        let out = &mut self.out;
        let buffer = out.load_at(POINTER, implicit, BUFFER_ARGUMENT, Access::aligned(8));
        let capacity = out.load_at(Type::I32, buffer, 4, Access::aligned(4));
        let atomic = Access { ordering: Ordering::Relaxed, scope: Scope::Device, ..Access::aligned(4) };
        let first_guess = out.load_at(Type::I32, buffer, 0, atomic);

        let head = out.start_loop(&[first_guess]);
        let used = out.body.params(head)[0];
        let room = out.op(Op::Sub, &[capacity, used]);
        let (fits, end) = (out.compare(IntCond::ULe, size, room), out.op(Op::Add, &[used, size]));
        let new = out.select(fits, end, used);
        let found = out.typed(Op::Atomic(AtomicOp::CompareSwap, atomic), Type::I32, &[buffer, new, used]);
        let has_changed = out.compare(IntCond::Ne, found, used);
        out.end_loop(head, has_changed, &[found]);

        let (records, offset) = (out.offset(buffer, HEADER_BYTES, Flags::empty()), out.resize(used, 64, false));
        (out.op(Op::PtrAdd, &[records, offset]), fits)
    }
}
