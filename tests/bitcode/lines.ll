; Debug information: a front end's inlined call, one that is left to Wavelift, a block in another file, and a switch.
target triple = "amdgcn-amd-amdhsa"

define internal void @put(ptr addrspace(1) %to, i32 %at) !dbg !10 {
  %p = getelementptr i32, ptr addrspace(1) %to, i32 %at, !dbg !11
  store volatile i32 %at, ptr addrspace(1) %p, !dbg !11
  ret void
}

define amdgpu_kernel void @stray(ptr addrspace(1) %out, i32 %which) !dbg !20 {
  switch i32 %which, label %done [
    i32 1, label %first
    i32 2, label %second
  ], !dbg !21
first:
  call void @put(ptr addrspace(1) %out, i32 100), !dbg !22
  br label %done
second:
  call void @put(ptr addrspace(1) %out, i32 200), !dbg !24
  br label %done
done:
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "a, \22b\22).c", directory: "/nowhere")
!3 = !DIFile(filename: "/include/put.h", directory: "/nowhere", source: "// put\0A  to[at] = at;\0A")
!4 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "put", file: !2, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!11 = !DILocation(line: 2, column: 3, scope: !12)
!12 = !DILexicalBlockFile(scope: !10, file: !3, discriminator: 0)
!20 = distinct !DISubprogram(name: "stray", file: !2, line: 10, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!21 = !DILocation(line: 11, column: 5, scope: !20)
!22 = !DILocation(line: 12, column: 9, scope: !23)
!23 = distinct !DILexicalBlock(scope: !20, file: !2, line: 11)
!24 = !DILocation(line: 6, column: 5, scope: !25, inlinedAt: !26)
!25 = distinct !DISubprogram(name: "wrapper", file: !2, line: 5, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!26 = distinct !DILocation(line: 13, column: 9, scope: !23)
