; Float literals, bfloat, and the intrinsics that become several operations.
; expect: 2139095041 1036831949 -8388608 16448 49025 1065353216 1073741824 3 4 -3

define void @put(ptr addrspace(1) %out, i32 %index, float %value) {
  %address = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store float %value, ptr addrspace(1) %address
  ret void
}

define amdgpu_kernel void @test(ptr addrspace(1) %out) {
  call void @put(ptr addrspace(1) %out, i32 0, float 0x7FF0000020000000)
  call void @put(ptr addrspace(1) %out, i32 1, float 0x3FB99999A0000000)
  call void @put(ptr addrspace(1) %out, i32 2, float 0xFFF0000000000000)
  %three = fadd bfloat 0xR3F80, 2.0
  %at3 = getelementptr i32, ptr addrspace(1) %out, i32 3
  store bfloat %three, ptr addrspace(1) %at3
  %negative = fneg bfloat 0xR3F81
  %at4 = getelementptr i32, ptr addrspace(1) %out, i32 4
  store bfloat %negative, ptr addrspace(1) %at4
  %least = call float @llvm.amdgcn.fmed3.f32(float 0x7FF8000000000000, float 3.0, float 1.0)
  call void @put(ptr addrspace(1) %out, i32 5, float %least)
  %middle = call float @llvm.amdgcn.fmed3.f32(float 3.0, float 1.0, float 2.0)
  call void @put(ptr addrspace(1) %out, i32 6, float %middle)
  %parts = call { float, i32 } @llvm.frexp.f32.i32(float 6.0)
  %mantissa = extractvalue { float, i32 } %parts, 0
  %exponent = extractvalue { float, i32 } %parts, 1
  %scaled = call float @llvm.ldexp.f32.i32(float %mantissa, i32 2)
  %whole = fptosi float %scaled to i32
  %at7 = getelementptr i32, ptr addrspace(1) %out, i32 7
  store i32 %whole, ptr addrspace(1) %at7
  %next = add i32 %exponent, 1
  %at8 = getelementptr i32, ptr addrspace(1) %out, i32 8
  store i32 %next, ptr addrspace(1) %at8
  %rounded = call i32 @llvm.lround.i32.f32(float -2.5)
  %at9 = getelementptr i32, ptr addrspace(1) %out, i32 9
  store i32 %rounded, ptr addrspace(1) %at9
  ret void
}
