; Loads and exponentials take turns as the author asks, though the loads would otherwise go first.
; compile gfx942 gfx1100
; has: global_load
; has: v_exp_f32
; has: global_load
; has: v_exp_f32
; has: global_load
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %first = getelementptr float, ptr addrspace(1) %p, i32 %i
  %second = getelementptr float, ptr addrspace(1) %first, i32 64
  %third = getelementptr float, ptr addrspace(1) %first, i32 128
  %a = load float, ptr addrspace(1) %first
  %b = load float, ptr addrspace(1) %second
  %c = load float, ptr addrspace(1) %third
  %x = bitcast i32 %i to float
  %y = call float @llvm.amdgcn.exp2.f32(float %x)
  %z = call float @llvm.amdgcn.exp2.f32(float %y)
  %product = call float @llvm.fma.f32(float %a, float %b, float %c)
  %sum = fadd float %product, %z
  store float %sum, ptr addrspace(1) %first
  call void @llvm.amdgcn.sched.group.barrier(i32 32, i32 1, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 1024, i32 1, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 32, i32 1, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 1024, i32 9, i32 0)
  call void @llvm.amdgcn.sched.group.barrier(i32 32, i32 1, i32 0)
  ret void
}
