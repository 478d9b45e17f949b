// launch: 256 / 64
// args: f32[2048]:-1..1 f32[2048]:-1..1 f32[2048]:-1..1 f32[2048]:0.1..1 f32:0.01 f32:0.9 f32:0.99 u32:2000
// tolerance: 1e-3
kernel void adam(global float *w, global const float *g, global float *m, global float *v, float rate, float b1, float b2, uint n) {
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) {
        float mi = m[i] = b1 * m[i] + (1 - b1) * g[i], vi = v[i] = b2 * v[i] + (1 - b2) * g[i] * g[i];
        w[i] -= rate * (mi / (sqrt(vi) + 1e-8f) + 0.01f * w[i]);
    }
}
