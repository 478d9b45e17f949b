; An asynchronous load into LDS stays after the loads from LDS before it, and the loads after its wait stay there.
; compile gfx950
; has: ds_read_b32
; has: offen lds
; has: vmcnt(0)
; has: ds_read_b32
define amdgpu_kernel void @k(ptr addrspace(8) %from, ptr addrspace(3) %tile, ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %square = mul i32 %lane, %lane
  %at = getelementptr i32, ptr addrspace(3) %tile, i32 %square
  %old = load i32, ptr addrspace(3) %at
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %tile, i32 4, i32 %lane, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.asyncmark()
  call void @llvm.amdgcn.wait.asyncmark(i16 0)
  %new = load i32, ptr addrspace(3) %at
  %sum = add i32 %old, %new
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
