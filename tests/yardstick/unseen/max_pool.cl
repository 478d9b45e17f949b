// launch: 16,16 / 16,4
// args: f32[1024]:-1..1 f32[256]:0 u8[256]:0 i32:32
kernel void max_pool(global const float *in, global float *out, global uchar *which, int width) {
    int x = get_global_id(0), y = get_global_id(1), best = 0;
    float top = -INFINITY;
    for (int k = 0; k < 4; k++) {
        float v = in[(2 * y + k / 2) * width + 2 * x + k % 2];
        if (v > top) top = v, best = k;
    }
    out[y * (width / 2) + x] = top;
    which[y * (width / 2) + x] = best;
}
