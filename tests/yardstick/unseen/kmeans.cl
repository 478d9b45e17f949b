// launch: 128 / 64
// args: f32[512]:-1..1 f32[48]:-1..1 i32[128]:0 u32[12]:0 i32:12
kernel void kmeans(global const float4 *points, global const float4 *centres, global int *labels, global uint *counts, int k) {
    float4 p = points[get_global_id(0)];
    float nearest = MAXFLOAT;
    int label = 0;
    for (int c = 0; c < k; c++) {
        float4 d = p - centres[c];
        if (dot(d, d) < nearest) nearest = dot(d, d), label = c;
    }
    labels[get_global_id(0)] = label;
    atomic_inc(&counts[label]);
}
