#version 450
// Each invocation reads and writes at its own index, however large.
// glslangValidator -V --target-env vulkan1.2 robust.comp -o robust.spv
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 8) in;
struct Odd { uint16_t tag; u16vec2 halves; };
layout(binding = 0) writeonly buffer Results { uint results[8][7]; };
layout(binding = 1) readonly buffer Indices { int indices[8]; };
layout(binding = 2) readonly buffer Words { uint words[]; };
layout(binding = 2) readonly buffer Pairs { uvec2 pairs[]; };
layout(binding = 2, scalar) readonly buffer Odds { Odd odds[]; };
layout(binding = 3) uniform Table { uvec4 table[2]; };
layout(binding = 4) buffer Stored { uint stored[]; };
layout(binding = 5) buffer Counts { uint counts[]; };
layout(binding = 6) buffer Fixed { uint few[2]; };

uint word(int at) { return words[at]; }

void main() {
    uint own = gl_LocalInvocationID.x;
    int at = indices[own];
    results[own][0] = word(at);
    results[own][1] = pairs[at].y;
    results[own][2] = pack32(odds[at].halves);
    results[own][3] = table[at].w;
    results[own][4] = atomicAdd(counts[at], 1);
    results[own][5] = words[4];
    results[own][6] = words[5];
    stored[at] = own + 1;
    few[at] = own + 1;
}
