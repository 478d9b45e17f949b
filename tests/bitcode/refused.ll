define fp128 @unused(fp128 %x) {
  ret fp128 %x
}

define void @helper(ptr %callee) {
  fence syncscope("block") acquire
  ret void
}

define amdgpu_kernel void @bad(ptr %p) {
  call void @helper(ptr %p)
  ret void
}

define amdgpu_kernel void @good() {
  ret void
}
