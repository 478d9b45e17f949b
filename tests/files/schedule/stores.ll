; One wait keeps all the stores behind a scalar load of the same memory.
; compile gfx1200 after select
; 1 of: drain.scalar_loads
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %scale = load i32, ptr addrspace(1) %p
  %first = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %a = mul i32 %i, %scale
  store i32 %a, ptr addrspace(1) %first
  %second = getelementptr i32, ptr addrspace(1) %first, i32 1024
  %b = mul i32 %a, %a
  store i32 %b, ptr addrspace(1) %second
  ret void
}
