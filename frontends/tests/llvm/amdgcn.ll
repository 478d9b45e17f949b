; Atomics, buffers, dot products and the arithmetic intrinsics of AMD GPUs.
; expect: 9 1 12 0 -2 -6 573785173 0 8

define void @put(ptr addrspace(1) %out, i32 %index, i32 %value) {
  %address = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %value, ptr addrspace(1) %address
  ret void
}

define amdgpu_kernel void @test(ptr addrspace(1) %out) {
  %old = atomicrmw max ptr addrspace(1) %out, i32 4 syncscope("agent-one-as") monotonic, align 4, !amdgpu.no.remote.memory !0
  %pair = cmpxchg weak volatile ptr addrspace(1) %out, i32 4, i32 9 syncscope("workgroup") release acquire
  %swapped = extractvalue { i32, i1 } %pair, 1
  %a = zext i1 %swapped to i32
  call void @put(ptr addrspace(1) %out, i32 1, i32 %a)

  %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %out, i16 0, i64 12, i32 822243328)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 5, ptr addrspace(8) %buffer, i32 8, i32 0, i32 0)
  %five = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cmpswap.i32(i32 12, i32 5, ptr addrspace(8) %buffer, i32 8, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 5, ptr addrspace(8) %buffer, i32 12, i32 0, i32 0)

  %b = call i32 @llvm.amdgcn.sudot4(i1 true, i32 255, i1 false, i32 3, i32 1, i1 false)
  call void @put(ptr addrspace(1) %out, i32 4, i32 %b)
  %c = call i32 @llvm.amdgcn.mul.i24.i32(i32 33554430, i32 3)
  call void @put(ptr addrspace(1) %out, i32 5, i32 %c)
  %d = call i32 @llvm.amdgcn.alignbyte(i32 287454020, i32 1432778632, i32 7)
  call void @put(ptr addrspace(1) %out, i32 6, i32 %d)
  %e = call i32 @llvm.amdgcn.wave.id()
  call void @put(ptr addrspace(1) %out, i32 7, i32 %e)
  %f = call i32 @llvm.amdgcn.writelane.i32(i32 8, i32 0, i32 2)
  call void @put(ptr addrspace(1) %out, i32 8, i32 %f)
  call void @llvm.amdgcn.sched.barrier(i32 0)
  ret void
}

!0 = !{}
