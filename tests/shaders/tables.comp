#version 450
// glslangValidator -V tables.comp -o tables.spv, and `spirv-opt -O` of that as tables.opt.spv
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint v[4][4]; };

#define FOUR(n) uvec2(n, 3 * n), uvec2(n + 1, 3 * n + 3), uvec2(n + 2, 3 * n + 6), uvec2(n + 3, 3 * n + 9)
#define SIXTEEN(n) FOUR(n), FOUR((n + 4)), FOUR((n + 8)), FOUR((n + 12))
#define TRIPLES uvec2[](SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48))

const uvec2 fixed_table[64] = TRIPLES;
uvec2 global_table[64] = TRIPLES;

uint look_up(uint at) { return global_table[at].x; }
void change(inout uint small[2]) { small[1] = 9; }

void main() {
    uint own = gl_LocalInvocationID.x, at = v[own][0];
    v[own][0] = fixed_table[at].y + look_up(at);
    // None of these is a table.
    uint written[2] = uint[](1, 2), passed[2] = uint[](1, 2), replaced[2] = uint[](1, 2);
    written[own & 1] = 7;
    change(passed);
    if (own > 1) replaced = uint[](3, 4);
    v[own][1] = written[at & 1];
    v[own][2] = passed[at & 1];
    v[own][3] = replaced[at & 1];
}
