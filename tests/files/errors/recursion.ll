; compile gfx803 fails
; 1 of: 6:3:
; 1 of: recurs

define void @again() {
  call void @again()
  ret void
}

define amdgpu_kernel void @k() {
  call void @again()
  ret void
}
