// launch: 64 / 64
// args: f32[2048]:0.1..1 f32[2048]:4..6 f32[2048]:0.1..1 f32[2048]:-1..1 u32:32
// tolerance: 1e-3
kernel void tridiagonal(global const float *a, global const float *b, global float *c, global float *d, uint n) {
    uint s = get_global_id(0), m = get_global_size(0);
    float cp = 0, dp = 0;
    for (uint i = 0; i < n; i++) {
        uint k = i * m + s;
        float r = 1 / (b[k] - a[k] * cp);
        c[k] = cp = c[k] * r;
        d[k] = dp = (d[k] - a[k] * dp) * r;
    }
    for (int i = n - 2; i >= 0; i--) d[i * m + s] = dp = d[i * m + s] - c[i * m + s] * dp;
}
