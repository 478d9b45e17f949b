// launch: 32,8 / 32,2
// args: f32[512]:-1..1 f32:10000
// tolerance: 1e-3
kernel void rope(global float2 *heads, float base) {
    size_t pair = get_global_id(0), position = get_global_id(1), i = position * get_global_size(0) + pair;
    float angle = position * exp2(-log2(base) * pair / get_global_size(0)), c = native_cos(angle), s = native_sin(angle);
    float2 v = heads[i];
    heads[i] = (float2)(v.x * c - v.y * s, v.x * s + v.y * c);
}
