// Counts the steps until a point escapes.
// docs/page.md says how to run it.

@group(0) @binding(0)
var<storage, read_write> steps: array<u32, 4096>;

fn square(z: vec2f) -> vec2f {
    let re = z.x * z.x - z.y * z.y;
    return vec2f(re, 2.0 * z.x * z.y);
}

@compute @workgroup_size(8, 8)
fn mandelbrot(
    @builtin(global_invocation_id) id: vec3u,
) {
    let c = vec2f(id.xy) / 24.0 - vec2f(2.0, 1.3);
    var z = c;
    var n = 0u;
    while dot(z, z) < 4.0 && n < 32u {
        z = square(z) + c;
        n++;
    }
    steps[id.y * 64u + id.x] = n;
}
