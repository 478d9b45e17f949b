; compile gfx803 fails
; has: 5:3: in @asm: in inline assembly: `s_mov_b64 exec, 0` changes which lanes

define amdgpu_kernel void @asm() {
  call void asm sideeffect "s_mov_b64 exec, 0", ""()
  ret void
}
