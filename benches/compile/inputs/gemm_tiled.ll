; ModuleID = '<stdin>'
source_filename = "-"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@gemm_tiled.ta = internal unnamed_addr addrspace(3) global [16 x [16 x float]] undef, align 4
@gemm_tiled.tb = internal unnamed_addr addrspace(3) global [16 x [16 x float]] undef, align 4

; Function Attrs: convergent nofree norecurse nounwind
define protected amdgpu_kernel void @gemm_tiled(ptr addrspace(1) noundef readonly align 4 captures(none) %0, ptr addrspace(1) noundef readonly align 4 captures(none) %1, ptr addrspace(1) noundef writeonly align 4 captures(none) %2, i32 noundef %3, i32 noundef %4) local_unnamed_addr #0 !kernel_arg_addr_space !10 !kernel_arg_access_qual !11 !kernel_arg_type !12 !kernel_arg_base_type !12 !kernel_arg_type_qual !13 {
  %6 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %7 = tail call i32 @llvm.amdgcn.workitem.id.y()
  %8 = tail call i32 @llvm.amdgcn.workgroup.id.x()
  %9 = tail call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %10 = getelementptr inbounds nuw i8, ptr addrspace(4) %9, i64 12
  %11 = load i16, ptr addrspace(4) %10, align 4, !tbaa !14
  %12 = zext i16 %11 to i32
  %13 = mul i32 %8, %12
  %14 = add i32 %13, %6
  %15 = getelementptr inbounds nuw i8, ptr addrspace(4) %9, i64 40
  %16 = load i64, ptr addrspace(4) %15, align 8, !tbaa !16
  %17 = trunc i64 %16 to i32
  %18 = add i32 %14, %17
  %19 = tail call i32 @llvm.amdgcn.workgroup.id.y()
  %20 = getelementptr inbounds nuw i8, ptr addrspace(4) %9, i64 14
  %21 = load i16, ptr addrspace(4) %20, align 2, !tbaa !14
  %22 = zext i16 %21 to i32
  %23 = mul i32 %19, %22
  %24 = add i32 %23, %7
  %25 = getelementptr inbounds nuw i8, ptr addrspace(4) %9, i64 48
  %26 = load i64, ptr addrspace(4) %25, align 8, !tbaa !16
  %27 = trunc i64 %26 to i32
  %28 = add i32 %24, %27
  %29 = icmp sgt i32 %4, 0
  br i1 %29, label %30, label %131

30:                                               ; preds = %5
  %31 = mul nsw i32 %28, %4
  %32 = add i32 %31, %6
  %33 = getelementptr inbounds nuw [16 x float], ptr addrspace(3) @gemm_tiled.ta, i32 %7
  %34 = getelementptr inbounds nuw float, ptr addrspace(3) %33, i32 %6
  %35 = getelementptr inbounds nuw [16 x float], ptr addrspace(3) @gemm_tiled.tb, i32 %7
  %36 = getelementptr inbounds nuw float, ptr addrspace(3) %35, i32 %6
  %37 = getelementptr inbounds nuw float, ptr addrspace(3) @gemm_tiled.tb, i32 %6
  %38 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 4
  %39 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 64
  %40 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 8
  %41 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 128
  %42 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 12
  %43 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 192
  %44 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 16
  %45 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 256
  %46 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 20
  %47 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 320
  %48 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 24
  %49 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 384
  %50 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 28
  %51 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 448
  %52 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 32
  %53 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 512
  %54 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 36
  %55 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 576
  %56 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 40
  %57 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 640
  %58 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 44
  %59 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 704
  %60 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 48
  %61 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 768
  %62 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 52
  %63 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 832
  %64 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 56
  %65 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 896
  %66 = getelementptr inbounds nuw i8, ptr addrspace(3) %33, i32 60
  %67 = getelementptr inbounds nuw i8, ptr addrspace(3) %37, i32 960
  br label %68

68:                                               ; preds = %68, %30
  %69 = phi i32 [ 0, %30 ], [ %129, %68 ]
  %70 = phi float [ 0.000000e+00, %30 ], [ %128, %68 ]
  %71 = add i32 %32, %69
  %72 = sext i32 %71 to i64
  %73 = getelementptr inbounds float, ptr addrspace(1) %0, i64 %72
  %74 = load float, ptr addrspace(1) %73, align 4, !tbaa !18, !amdgpu.noclobber !20
  store float %74, ptr addrspace(3) %34, align 4, !tbaa !18
  %75 = add nuw nsw i32 %69, %7
  %76 = mul nsw i32 %75, %3
  %77 = add nsw i32 %76, %18
  %78 = sext i32 %77 to i64
  %79 = getelementptr inbounds float, ptr addrspace(1) %1, i64 %78
  %80 = load float, ptr addrspace(1) %79, align 4, !tbaa !18, !amdgpu.noclobber !20
  store float %80, ptr addrspace(3) %36, align 4, !tbaa !18
  fence syncscope("workgroup") seq_cst, !mmra !21
  tail call void @llvm.amdgcn.s.barrier()
  %81 = load float, ptr addrspace(3) %33, align 4, !tbaa !18
  %82 = load float, ptr addrspace(3) %37, align 4, !tbaa !18
  %83 = tail call float @llvm.fmuladd.f32(float %81, float %82, float %70)
  %84 = load float, ptr addrspace(3) %38, align 4, !tbaa !18
  %85 = load float, ptr addrspace(3) %39, align 4, !tbaa !18
  %86 = tail call float @llvm.fmuladd.f32(float %84, float %85, float %83)
  %87 = load float, ptr addrspace(3) %40, align 4, !tbaa !18
  %88 = load float, ptr addrspace(3) %41, align 4, !tbaa !18
  %89 = tail call float @llvm.fmuladd.f32(float %87, float %88, float %86)
  %90 = load float, ptr addrspace(3) %42, align 4, !tbaa !18
  %91 = load float, ptr addrspace(3) %43, align 4, !tbaa !18
  %92 = tail call float @llvm.fmuladd.f32(float %90, float %91, float %89)
  %93 = load float, ptr addrspace(3) %44, align 4, !tbaa !18
  %94 = load float, ptr addrspace(3) %45, align 4, !tbaa !18
  %95 = tail call float @llvm.fmuladd.f32(float %93, float %94, float %92)
  %96 = load float, ptr addrspace(3) %46, align 4, !tbaa !18
  %97 = load float, ptr addrspace(3) %47, align 4, !tbaa !18
  %98 = tail call float @llvm.fmuladd.f32(float %96, float %97, float %95)
  %99 = load float, ptr addrspace(3) %48, align 4, !tbaa !18
  %100 = load float, ptr addrspace(3) %49, align 4, !tbaa !18
  %101 = tail call float @llvm.fmuladd.f32(float %99, float %100, float %98)
  %102 = load float, ptr addrspace(3) %50, align 4, !tbaa !18
  %103 = load float, ptr addrspace(3) %51, align 4, !tbaa !18
  %104 = tail call float @llvm.fmuladd.f32(float %102, float %103, float %101)
  %105 = load float, ptr addrspace(3) %52, align 4, !tbaa !18
  %106 = load float, ptr addrspace(3) %53, align 4, !tbaa !18
  %107 = tail call float @llvm.fmuladd.f32(float %105, float %106, float %104)
  %108 = load float, ptr addrspace(3) %54, align 4, !tbaa !18
  %109 = load float, ptr addrspace(3) %55, align 4, !tbaa !18
  %110 = tail call float @llvm.fmuladd.f32(float %108, float %109, float %107)
  %111 = load float, ptr addrspace(3) %56, align 4, !tbaa !18
  %112 = load float, ptr addrspace(3) %57, align 4, !tbaa !18
  %113 = tail call float @llvm.fmuladd.f32(float %111, float %112, float %110)
  %114 = load float, ptr addrspace(3) %58, align 4, !tbaa !18
  %115 = load float, ptr addrspace(3) %59, align 4, !tbaa !18
  %116 = tail call float @llvm.fmuladd.f32(float %114, float %115, float %113)
  %117 = load float, ptr addrspace(3) %60, align 4, !tbaa !18
  %118 = load float, ptr addrspace(3) %61, align 4, !tbaa !18
  %119 = tail call float @llvm.fmuladd.f32(float %117, float %118, float %116)
  %120 = load float, ptr addrspace(3) %62, align 4, !tbaa !18
  %121 = load float, ptr addrspace(3) %63, align 4, !tbaa !18
  %122 = tail call float @llvm.fmuladd.f32(float %120, float %121, float %119)
  %123 = load float, ptr addrspace(3) %64, align 4, !tbaa !18
  %124 = load float, ptr addrspace(3) %65, align 4, !tbaa !18
  %125 = tail call float @llvm.fmuladd.f32(float %123, float %124, float %122)
  %126 = load float, ptr addrspace(3) %66, align 4, !tbaa !18
  %127 = load float, ptr addrspace(3) %67, align 4, !tbaa !18
  %128 = tail call float @llvm.fmuladd.f32(float %126, float %127, float %125)
  fence syncscope("workgroup") seq_cst, !mmra !21
  tail call void @llvm.amdgcn.s.barrier()
  %129 = add nuw nsw i32 %69, 16
  %130 = icmp slt i32 %129, %4
  br i1 %130, label %68, label %131

131:                                              ; preds = %68, %5
  %132 = phi float [ 0.000000e+00, %5 ], [ %128, %68 ]
  %133 = mul nsw i32 %28, %3
  %134 = add nsw i32 %133, %18
  %135 = sext i32 %134 to i64
  %136 = getelementptr inbounds float, ptr addrspace(1) %2, i64 %135
  store float %132, ptr addrspace(1) %136, align 4, !tbaa !18
  ret void
}

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fmuladd.f32(float, float, float) #1

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #2

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.y() #2

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #2

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.y() #2

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef align 4 ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr() #2

; Function Attrs: convergent nocallback nofree nounwind willreturn
declare void @llvm.amdgcn.s.barrier() #3

attributes #0 = { convergent nofree norecurse nounwind "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-z" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx803" "target-features"="+16-bit-insts,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dpp,+gfx8-insts,+lerp-inst,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="true" }
attributes #1 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { convergent nocallback nofree nounwind willreturn }

!llvm.module.flags = !{!0, !1, !2}
!opencl.ocl.version = !{!3, !4}
!llvm.ident = !{!5}
!llvm.errno.tbaa = !{!6}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{i32 1, i32 2}
!4 = !{i32 3, i32 0}
!5 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!6 = !{!7, !7, i64 0}
!7 = !{!"int", !8, i64 0}
!8 = !{!"omnipotent char", !9, i64 0}
!9 = !{!"Simple C/C++ TBAA"}
!10 = !{i32 1, i32 1, i32 1, i32 0, i32 0}
!11 = !{!"none", !"none", !"none", !"none", !"none"}
!12 = !{!"float*", !"float*", !"float*", !"int", !"int"}
!13 = !{!"const", !"const", !"", !"", !""}
!14 = !{!15, !15, i64 0}
!15 = !{!"short", !8, i64 0}
!16 = !{!17, !17, i64 0}
!17 = !{!"long", !8, i64 0}
!18 = !{!19, !19, i64 0}
!19 = !{!"float", !8, i64 0}
!20 = !{}
!21 = !{!"amdgpu-synchronize-as", !"local"}
