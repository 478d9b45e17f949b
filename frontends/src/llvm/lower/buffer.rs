//! The intrinsics that make buffer resources and access memory through them.

use wavelift_ir::{AtomicOp, BufferAccess, Hints, Op, Value};

use super::Lowering;
use super::amdgcn::intrinsic_atomic_op;
use super::call::Call;
use crate::emitter::Values;
use crate::llvm::Result;

impl Lowering<'_> {
    pub fn buffer_access(
        &self,
        call: &Call,
        policy: Value,
        structured: bool,
        mut hints: Hints,
    ) -> Result<BufferAccess> {
        const VOLATILE: u64 = 1 << 31;
        let policy = self.immediate(call, policy)?;
        let Ok(cache_policy) = u8::try_from(policy & !VOLATILE) else {
            return self.unsupported(format!("the cache policy {policy:#x} is not supported"));
        };
        if policy & VOLATILE != 0 {
            hints |= Hints::VOLATILE;
        }
        Ok(BufferAccess { structured, hints, cache_policy, ..BufferAccess::RAW })
    }

    /// Their arguments are the data, if any, the resource, the index if `structured`, two offsets and the cache policy.
    pub fn buffer(&mut self, name: &str, structured: bool, call: &Call) -> Result<Value> {
        let name = name.strip_prefix("ptr.").unwrap_or(name);
        let atomic = name.strip_prefix("buffer.atomic.").and_then(intrinsic_atomic_op);
        let data_count = match (name, atomic) {
            ("buffer.load" | "atomic.buffer.load", _) => 0,
            (_, Some(AtomicOp::CompareSwap)) => 2,
            ("buffer.store", _) | (_, Some(_)) => 1,
            _ => return self.unsupported_call(call),
        };
        let values = call.args.iter().map(|&arg| self.single(arg)).collect::<Result<Values>>()?;
        let (data, address) = values.split_at(data_count.min(values.len()));
        let (mut args, policy): (Values, _) = match (address, structured) {
            (&[resource, offset, scalar, policy], false) => ([resource, offset, scalar][..].into(), policy),
            (&[resource, index, offset, scalar, policy], true) => ([resource, offset, scalar, index].into(), policy),
            _ => return self.invalid(format!("`llvm.{}` has the wrong number of arguments", call.full_name)),
        };
        args.extend_from_slice(data);
        let hints = match atomic {
            // The intrinsic asks for the instruction itself.
            Some(AtomicOp::FAdd) => Hints::MAY_FLUSH,
            _ if name == "atomic.buffer.load" => Hints::VOLATILE,
            _ => Hints::empty(),
        };
        let access = self.buffer_access(call, policy, structured, hints)?;
        let op = match atomic {
            Some(op) => Op::BufferAtomic(op, access),
            None if data.is_empty() => Op::BufferLoad(access),
            None => Op::BufferStore(access),
        };
        Ok(self.out.typed(op, self.single_result(call)?, &args))
    }
}
