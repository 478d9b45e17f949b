//! The `llvm.amdgcn.*` intrinsics.

use wavelift_ir::{Axis, Builtin, Native, Op, Type};

use super::call::Call;
use super::emitter::Parts;
use super::{Parser, Result};

impl Parser<'_> {
    pub fn amdgcn_intrinsic(&mut self, name: &str, call: &Call) -> Result<Option<Parts>> {
        let op = match name {
            "workitem.id.x" => Op::Builtin(Builtin::LocalId(Axis::X)),
            "workitem.id.y" => Op::Builtin(Builtin::LocalId(Axis::Y)),
            "workitem.id.z" => Op::Builtin(Builtin::LocalId(Axis::Z)),
            "workgroup.id.x" => Op::Builtin(Builtin::GroupId(Axis::X)),
            "workgroup.id.y" => Op::Builtin(Builtin::GroupId(Axis::Y)),
            "workgroup.id.z" => Op::Builtin(Builtin::GroupId(Axis::Z)),
            "implicitarg.ptr" => Op::Builtin(Builtin::ImplicitArgPtr),
            "exp2" => return self.direct_intrinsic(Op::Native(Native::Exp2), 1, call).map(Some),
            "rsq" => return self.direct_intrinsic(Op::Native(Native::Rsq), 1, call).map(Some),
            "s.barrier" => {
                self.out.typed(Op::Barrier, Type::VOID, &[]);
                return Ok(None);
            }
            _ => return self.unsupported(call),
        };
        Ok(Some(Parts::One(self.out.typed(op, self.plain_result(call)?, &[]))))
    }
}
