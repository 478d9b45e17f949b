// launch: 32,16 / 16,4
// args: f32[1600]:0..1 f32[2048]:0 i32:20 i32:20 f32:0.59 f32:1.17
// tolerance: 1e-3
kernel void bilinear(global const float4 *in, global float4 *out, int w, int h, float sx, float sy) {
    int x = get_global_id(0), y = get_global_id(1);
    float u = x * sx, v = y * sy, fu = u - floor(u), fv = v - floor(v);
    int x0 = min((int)u, w - 1), y0 = min((int)v, h - 1), x1 = min(x0 + 1, w - 1), y1 = min(y0 + 1, h - 1);
    out[y * get_global_size(0) + x] = mix(mix(in[y0 * w + x0], in[y0 * w + x1], fu), mix(in[y1 * w + x0], in[y1 * w + x1], fu), fv);
}
