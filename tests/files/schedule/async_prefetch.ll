; A matrix loop reads its first factors ahead of the prefetch, and starts the matrix unit before that has all issued.
; The offsets from the buffer that the loop carries are summed outside it.
; compile gfx950
; has: v_add3_u32
; has: .L0:
; has: s_barrier
; has: ds_read_b128
; has: offen lds
; has: v_mfma
; has: offen lds
; has: s_cbranch
; 1 of: v_add3_u32
define amdgpu_kernel void @k(ptr addrspace(8) %from, ptr addrspace(3) %first, ptr addrspace(3) %second, ptr addrspace(1) %out, i32 %n, i32 %row) #0 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %column = shl i32 %lane, 4
  %skew = and i32 %lane, 48
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %full = phi ptr addrspace(3) [ %first, %entry ], [ %empty, %loop ]
  %empty = phi ptr addrspace(3) [ %second, %entry ], [ %full, %loop ]
  %sum = phi <16 x float> [ zeroinitializer, %entry ], [ %sum4, %loop ]
  call void @llvm.amdgcn.wait.asyncmark(i16 0)
  call void @llvm.amdgcn.s.barrier()
  %to1 = getelementptr inbounds nuw i8, ptr addrspace(3) %empty, i32 8192
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %to1, i32 16, i32 %column, i32 %i, i32 0, i32 0)
  %to2 = getelementptr inbounds nuw i8, ptr addrspace(3) %empty, i32 16384
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %to2, i32 16, i32 %column, i32 %i, i32 0, i32 0)
  %to3 = getelementptr inbounds nuw i8, ptr addrspace(3) %empty, i32 24576
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %to3, i32 16, i32 %column, i32 %i, i32 0, i32 0)
  %to4 = getelementptr inbounds nuw i8, ptr addrspace(3) %empty, i32 32768
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %to4, i32 16, i32 %column, i32 %i, i32 0, i32 0)
  %to5 = getelementptr inbounds nuw i8, ptr addrspace(3) %empty, i32 40960
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %to5, i32 16, i32 %column, i32 %i, i32 0, i32 0)
  %to6 = getelementptr inbounds nuw i8, ptr addrspace(3) %empty, i32 49152
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %from, ptr addrspace(3) %to6, i32 16, i32 %column, i32 %i, i32 0, i32 0)
  call void @llvm.amdgcn.asyncmark()
  %in.row = getelementptr inbounds nuw i8, ptr addrspace(3) %full, i32 %row
  %in.column = getelementptr inbounds nuw i8, ptr addrspace(3) %in.row, i32 %column
  %at = getelementptr inbounds nuw i8, ptr addrspace(3) %in.column, i32 %skew
  %a = load <8 x half>, ptr addrspace(3) %at
  %sum1 = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %a, <8 x half> %a, <16 x float> %sum, i32 0, i32 0, i32 0)
  %sum2 = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %a, <8 x half> %a, <16 x float> %sum1, i32 0, i32 0, i32 0)
  %sum3 = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %a, <8 x half> %a, <16 x float> %sum2, i32 0, i32 0, i32 0)
  %sum4 = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x16.f16(<8 x half> %a, <8 x half> %a, <16 x float> %sum3, i32 0, i32 0, i32 0)
  %next = add i32 %i, 1024
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %mine = getelementptr <16 x float>, ptr addrspace(1) %out, i32 %lane
  store <16 x float> %sum4, ptr addrspace(1) %mine
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
