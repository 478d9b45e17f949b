#version 450
// glslangValidator -V constants.comp -o constants.spv
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint LANES = 4;
layout(constant_id = 1) const int bias = -3;
layout(constant_id = 2) const float gain = 1.5;
layout(constant_id = 7) const bool is_doubled = false;
layout(constant_id = 8) const uint64_t big = 1;
layout(set = 2, binding = 5) writeonly buffer Results { int results[]; };
layout(push_constant) uniform Pushed { int extra; };

const ivec2 pair = (ivec2(bias, 10) * 2).yx;
shared uint parts[is_doubled ? 2 * LANES : LANES];

void main() {
    parts[gl_LocalInvocationID.x] = gl_LocalInvocationID.x + 1;
    barrier();
    if (gl_LocalInvocationID.x != 0) return;
    uint sum = 0;
    for (uint i = 0; i < LANES; i++) sum += parts[i];
    results[0] = int(sum) + extra;
    results[1] = int(parts.length());
    results[2] = pair.y;
    results[3] = bias % 5;
    results[4] = int(float16_t(gain) * 4.0hf);
    results[5] = int(big >> 32);
}
