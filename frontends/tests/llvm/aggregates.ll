; Aggregates as values, in memory and across calls.
; expect: 7 300 9 3 20 5 99 5 42 24 4

%outer = type { i8, %inner, [2 x i16], <3 x float> }
%inner = type <{ i8, i32 }>
%node = type { %node*, i32 }
%unused = type opaque

define { i32, %inner } @pair(i32 %a, %inner %b) {
  %1 = insertvalue { i32, %inner } poison, i32 %a, 0
  %2 = insertvalue { i32, %inner } %1, %inner %b, 1
  ret { i32, %inner } %2
}

define void @change(ptr addrspace(5) sret(%inner) align 1 %result, ptr addrspace(5) byval(%inner) align 1 %copy) {
  %field = getelementptr inbounds %inner, ptr addrspace(5) %copy, i32 0, i32 1
  store i32 99, ptr addrspace(5) %field, align 1
  %whole = load %inner, ptr addrspace(5) %copy, align 1
  store %inner %whole, ptr addrspace(5) %result, align 1
  ret void
}

define amdgpu_kernel void @test(ptr addrspace(1) %out) {
entry:
  %slot = alloca %outer, addrspace(5)
  %result = alloca %inner, addrspace(5)
  %both = call { i32, %inner } @pair(i32 7, %inner <{ i8 1, i32 300 }>)
  %a = extractvalue { i32, %inner } %both, 0
  %b = extractvalue { i32, %inner } %both, 1, 1
  store %outer { i8 9, %inner <{ i8 3, i32 5 }>, [2 x i16] [i16 10, i16 20], <3 x float> zeroinitializer }, ptr addrspace(5) %slot
  %c8 = load i8, ptr addrspace(5) %slot
  %c = zext i8 %c8 to i32
  %inner = getelementptr i8, ptr addrspace(5) %slot, i32 1
  %d8 = load i8, ptr addrspace(5) %inner
  %d = zext i8 %d8 to i32
  %short = getelementptr i8, ptr addrspace(5) %slot, i32 8
  %e16 = load i16, ptr addrspace(5) %short
  %e = zext i16 %e16 to i32
  %field = getelementptr %outer, ptr addrspace(5) %slot, i64 0, i32 1, i32 1
  %f = load i32, ptr addrspace(5) %field, align 2
  call void @change(ptr addrspace(5) sret(%inner) %result, ptr addrspace(5) byval(%inner) %inner)
  %changed = load %inner, ptr addrspace(5) %result, align 1
  %g = extractvalue %inner %changed, 1
  %h = load i32, ptr addrspace(5) %field, align 2
  %is = icmp eq i32 %h, 5
  %chosen = select i1 %is, [2 x i32] [i32 41, i32 42], [2 x i32] zeroinitializer
  br label %last

last:
  %merged = phi [2 x i32] [ %chosen, %entry ]
  %i = extractvalue [2 x i32] %merged, 1
  %j = add i32 ptrtoint (ptr getelementptr (%outer, ptr null, i32 0, i32 3, i32 2) to i32), 0
  %k = lshr i32 ptrtoint (ptr getelementptr (%node, ptr null, i32 1) to i32), 2
  %0 = insertvalue [11 x i32] undef, i32 %a, 0
  %1 = insertvalue [11 x i32] %0, i32 %b, 1
  %2 = insertvalue [11 x i32] %1, i32 %c, 2
  %3 = insertvalue [11 x i32] %2, i32 %d, 3
  %4 = insertvalue [11 x i32] %3, i32 %e, 4
  %5 = insertvalue [11 x i32] %4, i32 %f, 5
  %6 = insertvalue [11 x i32] %5, i32 %g, 6
  %7 = insertvalue [11 x i32] %6, i32 %h, 7
  %8 = insertvalue [11 x i32] %7, i32 %i, 8
  %9 = insertvalue [11 x i32] %8, i32 %j, 9
  %10 = insertvalue [11 x i32] %9, i32 %k, 10
  store [11 x i32] %10, ptr addrspace(1) %out
  ret void
}
