; compile gfx803 gfx1100
; has: v_xor_b32
; has: 0x1234
; has: s_sleep 3
; has: v_readfirstlane_b32

define amdgpu_kernel void @asm(ptr addrspace(1) %out, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x = call i32 asm "v_xor_b32 $0, $1, $2\0Av_or_b32 $0, $3, $0", "=&v,s,v,i"(i32 %n, i32 %id, i32 4660)
  call void asm sideeffect "s_sleep 3", ""()
  %first = call i32 asm "v_readfirstlane_b32 s9, v7", "={s9},{v7}"(i32 %x)
  store i32 %first, ptr addrspace(1) %out
  ret void
}
