; A swap of a value with itself needs a copy, and other work stands for the wait states after that.
; Its results are as quiet as its source, so the maximum needs no canonicalisation.
; compile gfx950
; has: v_mov_b32
; has: v_permlane32_swap_b32
; 0 of: s_nop
; 1 of: v_max_f32
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %x = uitofp i32 %i to float
  %bits = bitcast float %x to i32
  %swapped = call { i32, i32 } @llvm.amdgcn.permlane32.swap(i32 %bits, i32 %bits, i1 false, i1 false)
  %low = extractvalue { i32, i32 } %swapped, 0
  %high = extractvalue { i32, i32 } %swapped, 1
  %a = bitcast i32 %low to float
  %b = bitcast i32 %high to float
  %most = call float @llvm.maxnum.f32(float %a, float %b)
  %j = xor i32 %i, 5
  %k = mul i32 %j, %i
  %l = xor i32 %k, 9
  %m = mul i32 %l, %j
  %n = and i32 %m, 1023
  %at = getelementptr float, ptr addrspace(1) %p, i32 %n
  store float %most, ptr addrspace(1) %at
  ret void
}
