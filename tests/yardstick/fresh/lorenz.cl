// launch: 64 / 64
// args: f32[256]:-1..1 f32:0.002 u32:40
// tolerance: 1e-3
float3 slope(float3 p) { return (float3)(10 * (p.y - p.x), p.x * (28 - p.z) - p.y, p.x * p.y - 2.6666667f * p.z); }
kernel void lorenz(global float4 *state, float h, uint steps) {
    float3 p = state[get_global_id(0)].xyz;
    for (uint i = 0; i < steps; i++) {
        float3 a = slope(p), b = slope(p + h / 2 * a), c = slope(p + h / 2 * b), d = slope(p + h * c);
        p += h / 6 * (a + 2 * b + 2 * c + d);
    }
    state[get_global_id(0)].xyz = p;
}
