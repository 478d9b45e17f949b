; Debug records and intrinsics, comments, and the other things that leave no trace.
; expect: 6

source_filename = "a;b.c"
target triple = "amdgpu11.00-amd-amdhsa"

declare !dbg !3 { i64, i1 } @unused(ptr addrspace(7), fp128, ...) local_unnamed_addr #1

define dso_local amdgpu_kernel void @test(ptr addrspace(1) nofree noundef captures(none) initializes((0, 4)) %out) nounwind memory(argmem: write) align 256 !dbg !3 {
  %slot = alloca i32, align 4, addrspace(5), !dbg !4
    #dbg_declare(ptr addrspace(5) %slot, !5, !DIExpression(DW_OP_constu, 1, DW_OP_swap, DW_OP_xderef), !4)
  call void @llvm.lifetime.start.p5(i64 4, ptr addrspace(5) %slot) #1
    #dbg_value(!DIArgList(i32 1, i32 2), !5, !DIExpression(), !4)
  call void @llvm.dbg.value(metadata i32 6, metadata !5, metadata !DIExpression()), !dbg !4
  call void @llvm.assume(i1 true) [ "align"(ptr addrspace(1) %out, i64 4) ]
  %six = /* six */ call range(i32 0, 7) i32 @llvm.expect.i32(i32 6, i32 0) nounwind readnone
  store i32 %six, ptr addrspace(1) %out, align 4, !dbg !DILocation(line: 1, scope: !3)
  ret void, !dbg !4
}

attributes #1 = { nounwind alignstack=8 memory(argmem: readwrite) "key"="}" }

!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "operator()",
                            line: 1) ; a comment with a bracket (
!4 = !DILocation(line: 2, column: 3, scope: !3)
!5 = !DILocalVariable(name: "x", scope: !3)
