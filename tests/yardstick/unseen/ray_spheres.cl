// launch: 16,8 / 16,4
// args: f32[64]:0.5..3 f32[128]:0 i32:16
// tolerance: 1e-3
kernel void ray_spheres(global const float4 *restrict spheres, global float *restrict depth, int n) {
    float3 ray = normalize((float3)(get_global_id(0) * 0.125f, get_global_id(1) * 0.25f, 1));
    float nearest = 100;
    for (int i = 0; i < n; i++) {
        float3 centre = spheres[i].xyz * 4;
        float along = dot(centre, ray), gap = spheres[i].w * spheres[i].w - dot(centre, centre) + along * along;
        if (gap > 0.01f) nearest = fmin(nearest, along - sqrt(gap));
    }
    depth[get_global_id(1) * 16 + get_global_id(0)] = nearest;
}
