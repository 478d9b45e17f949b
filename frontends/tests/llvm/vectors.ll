; Vectors of one lane, of more than 16, of wide integers and of pointers.
; expect: 19 77 20 2 1 0 5 6 436 -1 8 1180166 9 3 5

define void @put(ptr addrspace(1) %out, i32 %index, i32 %value) {
  %address = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %value, ptr addrspace(1) %address
  ret void
}

define amdgpu_kernel void @test(ptr addrspace(1) %out) {
  %zero = call i32 @llvm.amdgcn.workitem.id.x()
  %n17 = add i32 %zero, 17
  %long = add <20 x i16> splat (i16 1), <i16 0, i16 1, i16 2, i16 3, i16 4, i16 5, i16 6, i16 7, i16 8, i16 9, i16 10, i16 11, i16 12, i16 13, i16 14, i16 15, i16 16, i16 17, i16 18, i16 19>
  %wider = zext <20 x i16> %long to <20 x i32>
  %a = extractelement <20 x i32> %wider, i32 18
  call void @put(ptr addrspace(1) %out, i32 0, i32 %a)
  %changed = insertelement <20 x i32> %wider, i32 77, i32 %n17
  %b = extractelement <20 x i32> %changed, i32 %n17
  call void @put(ptr addrspace(1) %out, i32 1, i32 %b)
  %picked = shufflevector <20 x i32> %changed, <20 x i32> zeroinitializer, <4 x i32> <i32 19, i32 1, i32 0, i32 25>
  %at2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store <4 x i32> %picked, ptr addrspace(1) %at2, align 4

  %pointers = getelementptr i32, ptr addrspace(1) %out, <3 x i64> <i64 7, i64 100000, i64 6>
  call void @llvm.masked.scatter.v3i32.v3p1(<3 x i32> <i32 6, i32 0, i32 5>, <3 x ptr addrspace(1)> align 4 %pointers, <3 x i1> <i1 true, i1 false, i1 true>)
  %sum = call i32 @llvm.vector.reduce.add.v20i32(<20 x i32> %changed)
  %c = add i32 %sum, 167
  call void @put(ptr addrspace(1) %out, i32 8, i32 %c)

  %wide = sub <2 x i128> <i128 9, i128 0>, splat (i128 1)
  %dwords = bitcast <2 x i128> %wide to <8 x i32>
  %d = extractelement <8 x i32> %dwords, i32 7
  call void @put(ptr addrspace(1) %out, i32 9, i32 %d)
  %first = extractelement <2 x i128> %wide, i32 %zero
  %e = trunc i128 %first to i32
  call void @put(ptr addrspace(1) %out, i32 10, i32 %e)

  %odd = bitcast <3 x i24> <i24 0, i24 1180166, i24 0> to i72
  %shifted = lshr i72 %odd, 24
  %f = trunc i72 %shifted to i32
  call void @put(ptr addrspace(1) %out, i32 11, i32 %f)
  %single = mul <1 x i32> <i32 3>, splat (i32 3)
  %g = extractelement <1 x i32> %single, i32 0
  call void @put(ptr addrspace(1) %out, i32 12, i32 %g)
  %at5 = getelementptr i32, ptr addrspace(1) %out, i32 5
  %some = call <2 x i32> @llvm.masked.load.v2i32.p1(ptr addrspace(1) %at5, i32 4, <2 x i1> <i1 false, i1 true>, <2 x i32> splat (i32 3))
  %at13 = getelementptr i32, ptr addrspace(1) %out, i32 13
  store <2 x i32> %some, ptr addrspace(1) %at13, align 4
  ret void
}
