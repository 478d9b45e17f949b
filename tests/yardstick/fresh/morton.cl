// launch: 128 / 64
// args: f32[512]:0..1 u64[128]:0
ulong spread(ulong v) {
    v = (v | v << 32) & 0x1f00000000ffff; v = (v | v << 16) & 0x1f0000ff0000ff; v = (v | v << 8) & 0x100f00f00f00f00f;
    v = (v | v << 4) & 0x10c30c30c30c30c3; return (v | v << 2) & 0x1249249249249249;
}
kernel void morton(global const float4 *points, global ulong *codes) {
    uint3 q = min(convert_uint3(points[get_global_id(0)].xyz * 2097152.0f), 2097151u);
    codes[get_global_id(0)] = spread(q.x) << 2 | spread(q.y) << 1 | spread(q.z);
}
