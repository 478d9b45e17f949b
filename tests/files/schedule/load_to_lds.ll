; Other work stands for the wait state after the write to M0. A swap needs no copy.
; compile gfx950
; has: m0,
; has: offen lds
; 0 of: s_nop
; has: v_permlane32_swap_b32_e32
; 0 of: v_mov_b32
define amdgpu_kernel void @k(ptr addrspace(8) %from, ptr addrspace(3) %to, ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %base = ptrtoint ptr addrspace(3) %to to i32
  %offset = xor i32 %i, %base
  call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %from, ptr addrspace(3) %to, i32 16, i32 %offset, i32 0, i32 0, i32 0)
  %at = getelementptr <2 x i32>, ptr addrspace(1) %p, i32 %i
  %pair = load <2 x i32>, ptr addrspace(1) %at
  %a = extractelement <2 x i32> %pair, i32 0
  %b = extractelement <2 x i32> %pair, i32 1
  %swapped = call { i32, i32 } @llvm.amdgcn.permlane32.swap(i32 %a, i32 %b, i1 false, i1 false)
  store { i32, i32 } %swapped, ptr addrspace(1) %at
  ret void
}
