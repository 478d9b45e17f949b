; What tinygrad writes: no triple or declarations, typed flat pointers, and a stack in address space 0.
; expect: 1077936128 1084227584

@local_0 = internal unnamed_addr addrspace(3) global [2 x float] undef, align 16
define amdgpu_kernel void @test(float* noalias align 32 %data0) #0
{
  %reg_0 = alloca [2 x float]
  %local_0 = addrspacecast [2 x float] addrspace(3)* @local_0 to [2 x float]*
  %v0 = tail call i32 @llvm.amdgcn.workitem.id.x();
  %v1 = getelementptr inbounds float, float* %reg_0, i32 %v0
  store float 9.0, float* %v1
  %v2 = load float, float* %v1
  %v3 = call float @llvm.sqrt.float(float %v2)
  %v4_0 = insertelement <2 x float> poison, float %v3, i32 0
  %v4 = insertelement <2 x float> %v4_0, float 5e+00, i32 1
  store <2 x float> %v4, <2 x float>* %local_0
fence syncscope("workgroup") release
tail call void @llvm.amdgcn.s.barrier()
fence syncscope("workgroup") acquire

  %v5 = load <2 x float>, <2 x float>* %local_0
  store <2 x float> %v5, <2 x float>* %data0
  ret void
}
attributes #0 = { alwaysinline nounwind "no-builtins" "amdgpu-flat-work-group-size"="1,1" }
