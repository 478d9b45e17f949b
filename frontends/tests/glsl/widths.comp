#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#include "common.glsl"
layout(local_size_x = 4) in;
layout(set = 0, binding = 2, std430) buffer Mixed { uint16_t shorts[8]; f16vec4 halves[4]; int64_t longs[4]; dvec2 doubles[4]; } mixed;

void main() {
    uint id = gl_LocalInvocationID.x;
    int64_t big = int64_t(whole(0)) * 0x123456789abl + mixed.longs[id];
    mixed.longs[id] = big / 1000003l;
    put(int(big >> 29)); put(uint(mixed.longs[id])); put(uint(uint64_t(big) % 97ul)); put(big < 0l); put(float(big >> 50));
    int16_t small = int16_t(whole(1)) * int16_t(3001);
    put(int(small)); put(int(small >> 2)); put(uint(uint16_t(small) / uint16_t(7))); put(uint(mixed.shorts[2 * id + 1]));
    mixed.halves[id] = f16vec4(number(2), number(3), 1, 2) * float16_t(0.5);
    put(float(mixed.halves[id].y + mixed.halves[id][id])); put(float(max(mixed.halves[id].x, float16_t(small >> 12))));
    mixed.doubles[id] = dvec2(number(4), 1e10) + 1.0lf / 3.0lf;
    put(float(mixed.doubles[id].y - 1e10lf)); put(float(sqrt(abs(mixed.doubles[id].x)))); put(int(mixed.doubles[id].x * 1e6lf));
}
