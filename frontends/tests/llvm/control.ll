; Phis that swap, blocks out of order, two edges to one block, names left out, and a phi after an expanded loop.
; expect: 55 89 11 3 16843009

define amdgpu_kernel void @test(ptr addrspace(1)) {
  br label %"the loop"

after:
  store i32 %a, ptr addrspace(1) %0
  %second = getelementptr i32, ptr addrspace(1) %0, i32 1
  store i32 %copy, ptr addrspace(1) %second
  switch i32 %count, label %other [
    i32 10, label %join
    i32 11, label %join
    i32 -1, label %other
  ]

"the loop":
  %a = phi i32 [ 0, %1 ], [ %b, %latch ]
  %b = phi i32 [ 1, %1 ], [ %sum, %latch ]
  %n = phi <2 x i32> [ <i32 0, i32 3>, %1 ], [ %next, %latch ]
  br label %latch

latch:
  %sum = add nuw nsw i32 %a, %b
  %copy = freeze i32 %b
  %next = add <2 x i32> %n, <i32 1, i32 0>
  %count = extractelement <2 x i32> %next, i64 0
  %done = icmp eq i32 %count, 11
  br i1 %done, label %after, label %"the loop", !llvm.loop !0

other:
  unreachable

join:
  %seen = phi <2 x i32> [ %next, %after ], [ %next, %after ]
  getelementptr i32, ptr addrspace(1) %0, i32 2
  store <2 x i32> %seen, ptr addrspace(1) %2, align 4
  %last = getelementptr i32, ptr addrspace(1) %0, i32 4
  %four = sub i32 %count, 7
  call void @llvm.memset.p1.i32(ptr addrspace(1) %last, i8 1, i32 %four, i1 false)
  br label %end

end:
  %where = phi ptr addrspace(1) [ %last, %join ]
  load volatile i32, ptr addrspace(1) %where
  ret void
}

!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
