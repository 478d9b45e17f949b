; Each kernel stores one i32 for each work-item. tests/calls.rs has the results.

@table = addrspace(1) constant [2 x ptr] [ptr @twice, ptr @square]
@vtable = addrspace(1) constant [1 x ptr addrspace(1)] [ptr addrspace(1) addrspacecast (ptr @square to ptr addrspace(1))]
@cells = addrspace(3) global [128 x i32] poison

define internal i32 @id() alwaysinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %id
}

define internal void @put(ptr addrspace(1) %out, i32 %x) alwaysinline {
  %id = call i32 @id()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %x, ptr addrspace(1) %at
  ret void
}

define i32 @twice(i32 %x) {
  %y = add i32 %x, %x
  ret i32 %y
}

define i32 @square(i32 %x) {
  %y = mul i32 %x, %x
  ret i32 %y
}

define i32 @sum_to(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %more
more:
  %fewer = sub i32 %n, 1
  %rest = call i32 @sum_to(i32 %fewer)
  %sum = add i32 %rest, %n
  ret i32 %sum
end:
  ret i32 0
}

define amdgpu_kernel void @recursion(ptr addrspace(1) %out) {
  %id = call i32 @id()
  %x = call i32 @sum_to(i32 %id)
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define amdgpu_kernel void @divergent(ptr addrspace(1) %out) {
  %id = call i32 @id()
  %odd = and i32 %id, 1
  %at = getelementptr ptr, ptr addrspace(1) @table, i32 %odd
  %f = load ptr, ptr addrspace(1) %at
  %x = call i32 %f(i32 %id)
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define amdgpu_kernel void @construct(ptr addrspace(1) %out, ptr addrspace(1) %object) {
  store ptr addrspace(1) @vtable, ptr addrspace(1) %object
  ret void
}

define amdgpu_kernel void @virtual(ptr addrspace(1) %out, ptr addrspace(1) %object) {
  %id = call i32 @id()
  %vtable = load ptr addrspace(1), ptr addrspace(1) %object
  %f = load ptr addrspace(1), ptr addrspace(1) %vtable
  %x = call addrspace(1) i32 %f(i32 %id)
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define i32 @mirror(i32 %x) noinline {
  %id = call i32 @id()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %field = getelementptr i8, ptr addrspace(4) %packet, i32 4
  %short = load i16, ptr addrspace(4) %field
  %size = zext i16 %short to i32
  %own = getelementptr i32, ptr addrspace(3) @cells, i32 %id
  store i32 %x, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %last = sub i32 %size, 1
  %other = sub i32 %last, %id
  %at = getelementptr i32, ptr addrspace(3) @cells, i32 %other
  %y = load i32, ptr addrspace(3) %at
  ret i32 %y
}

define amdgpu_kernel void @exchange(ptr addrspace(1) %out) {
  %id = call i32 @id()
  %x = call i32 @mirror(i32 %id)
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define <16 x i32> @wide(<16 x i32> %a, <16 x i32> %b) noinline {
  %sum = add <16 x i32> %a, %b
  ret <16 x i32> %sum
}

define amdgpu_kernel void @many_arguments(ptr addrspace(1) %out) {
  %id = call i32 @id()
  %b = insertelement <16 x i32> zeroinitializer, i32 %id, i32 15
  %a = insertelement <16 x i32> zeroinitializer, i32 7, i32 15
  %sum = call <16 x i32> @wide(<16 x i32> %a, <16 x i32> %b)
  %x = extractelement <16 x i32> %sum, i32 15
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define amdgpu_kernel void @growing(ptr addrspace(1) %out) {
entry:
  %id = call i32 @id()
  %count = add i32 %id, 1
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %saved = call ptr addrspace(5) @llvm.stacksave.p5()
  %array = alloca i32, i32 %count, addrspace(5)
  %last = getelementptr i32, ptr addrspace(5) %array, i32 %id
  store volatile i32 %id, ptr addrspace(5) %last
  %three = call i32 @sum_to(i32 2)
  %kept = load volatile i32, ptr addrspace(5) %last
  call void @llvm.stackrestore.p5(ptr addrspace(5) %saved)
  %next = add i32 %round, 1
  %again = icmp ult i32 %next, 100
  br i1 %again, label %loop, label %end
end:
  %x = add i32 %kept, %three
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define i32 @add_up(i32 %first, ...) {
  %list = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %a = va_arg ptr addrspace(5) %list, i32
  %b = va_arg ptr addrspace(5) %list, i64
  call void @llvm.va_end.p5(ptr addrspace(5) %list)
  %high = lshr i64 %b, 32
  %c = trunc i64 %high to i32
  %partial = add i32 %first, %a
  %sum = add i32 %partial, %c
  ret i32 %sum
}

define amdgpu_kernel void @variadic(ptr addrspace(1) %out) {
  %id = call i32 @id()
  %x = call i32 (i32, ...) @add_up(i32 1, i32 %id, i64 21474836480)
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

define ptr @whence() noinline {
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}

define amdgpu_kernel void @return_address(ptr addrspace(1) %out) {
  %first = call ptr @whence()
  %second = call ptr @whence()
  %is_later = icmp ugt ptr %second, %first
  %x = zext i1 %is_later to i32
  call void @put(ptr addrspace(1) %out, i32 %x)
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare void @llvm.amdgcn.s.barrier()
declare ptr addrspace(5) @llvm.stacksave.p5()
declare void @llvm.stackrestore.p5(ptr addrspace(5))
declare void @llvm.va_start.p5(ptr addrspace(5))
declare void @llvm.va_end.p5(ptr addrspace(5))
declare ptr @llvm.returnaddress(i32)
