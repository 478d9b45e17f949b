; Variables, pointers in initial values, aliases and constant expressions.
; expect: 30 34 1069547520 0 -2 5 20 15360

$table = comdat any

@pointers = internal addrspace(4) constant [2 x ptr] [ptr null, ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @table to ptr), i64 8)]
@table = protected addrspace(1) externally_initialized global [4 x i32] [i32 10, i32 20, i32 30, i32 40], comdat, align 16
@text = private unnamed_addr addrspace(4) constant [4 x i8] c"a\22\\\00", section ".rodata", align 1
@mixed = addrspace(1) global { i8, float, [100 x i32], i128, <2 x half> } { i8 1, float 1.5, [100 x i32] zeroinitializer, i128 -4294967297, <2 x half> <half 0xH0000, half 1.0> }
@shared = internal addrspace(3) global [2 x i32] poison, align 4
@elsewhere = extern_weak addrspace(1) global i32
@llvm.used = appending addrspace(1) global [1 x ptr] [ptr @test], section "llvm.metadata"

@second = alias i32, getelementptr (i32, ptr addrspace(1) @table, i32 1)
@write = internal alias void (ptr addrspace(1), i32, i32), ptr @put

define void @put(ptr addrspace(1) %out, i32 %index, i32 %value) {
  %address = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %value, ptr addrspace(1) %address
  ret void
}

define amdgpu_kernel void @test(ptr addrspace(1) %out) {
  %pointer = load ptr, ptr addrspace(4) getelementptr inbounds ([2 x ptr], ptr addrspace(4) @pointers, i64 0, i64 1)
  %a = load i32, ptr %pointer
  call void @write(ptr addrspace(1) %out, i32 0, i32 %a)
  %quote = load i8, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i32 1)
  %b = zext i8 %quote to i32
  call void @put(ptr addrspace(1) %out, i32 1, i32 %b)
  %c = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @mixed, i32 4)
  call void @put(ptr addrspace(1) %out, i32 2, i32 %c)
  %d = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @mixed, i32 404)
  call void @put(ptr addrspace(1) %out, i32 3, i32 %d)
  %e = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @mixed, i32 412)
  call void @put(ptr addrspace(1) %out, i32 4, i32 %e)
  store i32 5, ptr getelementptr (i32, ptr addrspacecast (ptr addrspace(3) @shared to ptr), i64 1)
  %f = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @shared, i32 1)
  call void @put(ptr addrspace(1) %out, i32 5, i32 %f)
  %g = load i32, ptr addrspace(1) @second
  call void @put(ptr addrspace(1) %out, i32 6, i32 %g)
  %one = load i16, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @mixed, i32 426)
  %h = zext i16 %one to i32
  call void @put(ptr addrspace(1) %out, i32 7, i32 %h)
  ret void
}
