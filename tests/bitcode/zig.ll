; ModuleID = '<stdin>'
source_filename = "zig"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa-unknown"

%Target.Cpu.Feature.Set = type { [6 x i64] }
%Target.Cpu = type { ptr, %Target.Cpu.Feature.Set, i8, [7 x i8] }
%SemanticVersion.Range = type { %SemanticVersion, %SemanticVersion }
%SemanticVersion = type { i64, i64, i64, { ptr, i64 }, { ptr, i64 } }
%Target.DynamicLinker = type { [255 x i8], i8 }
%Target.Cpu.Model = type { { ptr, i64 }, { ptr, i64 }, %Target.Cpu.Feature.Set }

@builtin.output_mode = private unnamed_addr constant i8 2, align 1
@scale = weak_odr constant i32 3, align 4
@Target.Cpu.Feature.Set.empty = private unnamed_addr constant %Target.Cpu.Feature.Set zeroinitializer, align 8
@builtin.cpu = private unnamed_addr constant %Target.Cpu { ptr @Target.amdgcn.cpu.gfx900, %Target.Cpu.Feature.Set { [6 x i64] [i64 5429388417976402, i64 -3875346653633780472, i64 -4503599618780510708, i64 2596694741345135522, i64 0, i64 0] }, i8 3, [7 x i8] undef }, align 8
@builtin.os = private unnamed_addr constant { { <{ %SemanticVersion.Range, [64 x i8] }> }, i8, [7 x i8] } { { <{ %SemanticVersion.Range, [64 x i8] }> } { <{ %SemanticVersion.Range, [64 x i8] }> <{ %SemanticVersion.Range { %SemanticVersion { i64 6, i64 1, i64 0, { ptr, i64 } zeroinitializer, { ptr, i64 } zeroinitializer }, %SemanticVersion { i64 7, i64 2, i64 3, { ptr, i64 } zeroinitializer, { ptr, i64 } zeroinitializer } }, [64 x i8] undef }> }, i8 38, [7 x i8] undef }, align 8
@builtin.abi = private unnamed_addr constant i8 0, align 1
@builtin.object_format = private unnamed_addr constant i8 2, align 1
@Target.DynamicLinker.none = private unnamed_addr constant %Target.DynamicLinker { [255 x i8] undef, i8 0 }, align 1
@builtin.target = private unnamed_addr constant { %Target.Cpu, { { <{ %SemanticVersion.Range, [64 x i8] }> }, i8, [7 x i8] }, i8, i8, %Target.DynamicLinker, [6 x i8] } { %Target.Cpu { ptr @Target.amdgcn.cpu.gfx900, %Target.Cpu.Feature.Set { [6 x i64] [i64 5429388417976402, i64 -3875346653633780472, i64 -4503599618780510708, i64 2596694741345135522, i64 0, i64 0] }, i8 3, [7 x i8] undef }, { { <{ %SemanticVersion.Range, [64 x i8] }> }, i8, [7 x i8] } { { <{ %SemanticVersion.Range, [64 x i8] }> } { <{ %SemanticVersion.Range, [64 x i8] }> <{ %SemanticVersion.Range { %SemanticVersion { i64 6, i64 1, i64 0, { ptr, i64 } zeroinitializer, { ptr, i64 } zeroinitializer }, %SemanticVersion { i64 7, i64 2, i64 3, { ptr, i64 } zeroinitializer, { ptr, i64 } zeroinitializer } }, [64 x i8] undef }> }, i8 38, [7 x i8] undef }, i8 0, i8 2, %Target.DynamicLinker { [255 x i8] undef, i8 0 }, [6 x i8] undef }, align 8
@lang.CallingConvention.kernel = private unnamed_addr constant { [24 x i8], i8, [7 x i8] } { [24 x i8] undef, i8 98, [7 x i8] undef }, align 8
@Target.amdgcn.cpu.gfx900 = private unnamed_addr constant %Target.Cpu.Model { { ptr, i64 } { ptr @__anon_1196, i64 6 }, { ptr, i64 } { ptr @__anon_1196, i64 6 }, %Target.Cpu.Feature.Set { [6 x i64] [i64 2048, i64 -4602678269416831744, i64 49664, i64 0, i64 0, i64 0] } }, align 8
@__anon_1196 = private unnamed_addr constant [7 x i8] c"gfx900\00", align 1

; Function Attrs: minsize noredzone nounwind optsize
define amdgpu_kernel void @triple(ptr addrspace(1) %0) #0 {
  %2 = alloca ptr addrspace(1), align 8, addrspace(5)
  %3 = addrspacecast ptr addrspace(5) %2 to ptr
  store ptr addrspace(1) %0, ptr %3, align 8
  %4 = call i32 @llvm.amdgcn.workitem.id.x()
  %5 = zext i32 %4 to i64
  %6 = load ptr addrspace(1), ptr %3, align 8
  %7 = getelementptr inbounds [4 x i8], ptr addrspace(1) %6, i64 %5
  %8 = load i32, ptr addrspace(1) %7, align 4
  %9 = mul i32 %8, 3
  store i32 %9, ptr addrspace(1) %7, align 4
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #1

attributes #0 = { minsize noredzone nounwind optsize "frame-pointer"="none" "target-cpu"="gfx900" "target-features"="+16-bit-insts,+a16,+add-no-carry-insts,+addressablelocalmemorysize65536,+aperture-regs,+ci-insts,+cube-insts,+cvt-norm-insts,+cvt-pknorm-vop2-insts,+cvt-pknorm-vop3-insts,+default-component-zero,+dpp,+ds-src2-insts,+extended-image-insts,+fast-denormal-f32,+fast-fmaf,+flat-address-space,+flat-global-insts,+flat-inst-offsets,+flat-scratch-insts,+fp64,+gcn3-encoding,+gds,+gfx7-gfx8-gfx9-insts,+gfx8-insts,+gfx9,+gfx9-insts,+gws,+image-gather4-d16-bug,+image-insts,+int-clamp-insts,+inv-2pi-inline-imm,+ldsbankcount32,+lerp-inst,+mad-mac-f32-insts,+mad-mix-insts,+negative-scratch-offset-bug,+qsad-insts,+r128-a16,+s-memrealtime,+s-memtime-inst,+sad-insts,+scalar-atomics,+scalar-flat-scratch-insts,+scalar-stores,+sdwa,+sdwa-omod,+sdwa-scalar,+sdwa-sdst,+unaligned-buffer-access,+unaligned-ds-access,+unaligned-scratch-access,+vgpr-index-mode,+vmem-to-lds-load-insts,+vmem-write-vgpr-in-order,+vop3p,+wavefrontsize64,+xnack-support,-1024-addressable-vgprs,-45-bit-num-records-buffer-resource,-64-bit-literals,-add-min-max-insts,-add-sub-u64-insts,-addressablelocalmemorysize163840,-addressablelocalmemorysize32768,-addressablelocalmemorysize327680,-agent-scope-fine-grained-remote-memory-atomics,-allocate1_5xvgprs,-architected-flat-scratch,-architected-sgprs,-ashr-pk-insts,-assembler-permissive-wavesize,-atomic-buffer-global-pk-add-f16-insts,-atomic-buffer-global-pk-add-f16-no-rtn-insts,-atomic-buffer-pk-add-bf16-inst,-atomic-csub-no-rtn-insts,-atomic-ds-pk-add-16-insts,-atomic-fadd-no-rtn-insts,-atomic-fadd-rtn-insts,-atomic-flat-pk-add-16-insts,-atomic-fmin-fmax-flat-f32,-atomic-fmin-fmax-flat-f64,-atomic-fmin-fmax-global-f32,-atomic-fmin-fmax-global-f64,-atomic-global-pk-add-bf16-inst,-auto-waitcnt-before-barrier,-back-off-barrier,-bf16-cvt-insts,-bf16-pk-insts,-bf16-trans-insts,-bf8-cvt-scale-insts,-bitop3-insts,-block-vgpr-csr,-bvh-dual-bvh-8-insts,-clusters,-cumode,-cvt-fp8-vop1-bug,-cvt-pk-f16-f32-inst,-d16-write-vgpr32,-default-component-broadcast,-dl-insts,-dot10-insts,-dot11-insts,-dot12-insts,-dot13-insts,-dot1-insts,-dot2-insts,-dot3-insts,-dot4-insts,-dot5-insts,-dot6-insts,-dot7-insts,-dot8-insts,-dot9-insts,-dpp8,-dpp-64bit,-dpp-src1-sgpr,-enable-ds128,-emulated-system-scope-atomics,-f16bf16-to-fp6bf6-cvt-scale-insts,-f32-to-f16bf16-cvt-sr-insts,-flat-atomic-fadd-f32-inst,-flat-buffer-global-fadd-f64-inst,-flat-for-global,-flat-gvs-mode,-enable-flat-scratch,-flat-segment-offset-bug,-fma-mix-bf16-insts,-fma-mix-insts,-fmacf64-inst,-fmaf,-fp4-cvt-scale-insts,-fp6bf6-cvt-scale-insts,-fp8-conversion-insts,-fp8-cvt-scale-insts,-fp8-insts,-fp8e5m3-insts,-full-rate-64-ops,-g16,-get-wave-id-inst,-gfx10,-gfx10-3-insts,-gfx10_a-encoding,-gfx10_b-encoding,-gfx10-insts,-gfx11,-gfx11-insts,-gfx12,-gfx1250-insts,-gfx12-insts,-gfx90a-insts,-gfx940-insts,-gfx950-insts,-globally-addressable-scratch,-half-rate-64-ops,-ieee-minimum-maximum-insts,-image-store-d16-bug,-inst-fwd-prefetch-bug,-kernarg-preload,-lds-barrier-arrive-atomic,-lds-branch-vmem-war-hazard,-lds-misaligned-bug,-ldsbankcount16,-load-store-opt,-lshl-add-u64-inst,-mad-intra-fwd-bug,-mad-u32-inst,-mai-insts,-max-hard-clause-length-32,-max-hard-clause-length-63,-max-private-element-size-16,-max-private-element-size-4,-max-private-element-size-8,-mcast-load-insts,-memory-atomic-fadd-f32-denormal-support,-mfma-inline-literal-bug,-mimg-r128,-min3-max3-pkf16,-minimum3-maximum3-f16,-minimum3-maximum3-f32,-minimum3-maximum3-pkf16,-movrel,-msaa-load-dst-sel-bug,-negative-unaligned-scratch-offset-bug,-no-data-dep-hazard,-no-sdst-cmpx,-nsa-clause-bug,-nsa-encoding,-nsa-to-vmem-bug,-offset-3f-bug,-packed-fp32-ops,-packed-tid,-partial-nsa-encoding,-permlane16-swap,-permlane32-swap,-pk-add-min-max-insts,-pk-fmac-f16-inst,-point-sample-accel,-precise-memory,-priv-enabled-trap2-nop-bug,-prng-inst,-promote-alloca,-enable-prt-strict-null,-pseudo-scalar-trans,-real-true16,-relaxed-buffer-oob-mode,-required-export-priority,-requires-cov6,-restricted-soffset,-s-wakeup-barrier-inst,-safe-cu-prefetch,-safe-smem-prefetch,-salu-float,-scalar-dwordx3-loads,-sdwa-mav,-sdwa-out-mods-vopc,-sea-islands,-setprio-inc-wg-inst,-setreg-vgpr-msb-fixup,-sgpr-init-bug,-shader-cycles-hi-lo-registers,-shader-cycles-register,-si-scheduler,-smem-to-vector-write-hazard,-southern-islands,-sramecc,-sramecc-support,-tanh-insts,-tensor-cvt-lut-insts,-tgsplit,-transpose-load-f4f6-insts,-trap-handler,-trig-reduced-range,-true16,-unaligned-access-mode,-unpacked-d16-vmem,-unsafe-ds-offset-folding,-user-sgpr-init16-bug,-valu-trans-use-hazard,-vcmpx-exec-war-hazard,-vcmpx-permlane-hazard,-vgpr-align2,-vmem-pref-insts,-vmem-to-scalar-write-hazard,-volcanic-islands,-vop3-literal,-vopd,-vscnt,-wait-xcnt,-waits-before-system-scope-stores,-wavefrontsize16,-wavefrontsize32,-xf32-insts,-xnack" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{}
