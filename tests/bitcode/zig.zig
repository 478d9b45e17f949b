//! Zig writes bitcode itself, with other abbreviations and numbers of linkage than LLVM's.

const scale: u32 = 3;

comptime {
    @export(&scale, .{ .name = "scale", .linkage = .weak });
}

export fn triple(data: [*]addrspace(.global) u32) callconv(.kernel) void {
    data[@workItemId(0)] *%= scale;
}
