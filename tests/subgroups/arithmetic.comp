#version 450
// Reductions and scans against loops, with all invocations active and then with some.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require
#include "checks.glsl"
layout(local_size_x = 70) in;

#define ADD(a, b) (a + b)
#define MUL(a, b) (a * b)
#define AND(a, b) (a & b)
#define OR(a, b) (a | b)
#define XOR(a, b) (a ^ b)
#define DIFFER(a, b) (a != b)

// `value` is made of `x`.
#define TEST(T, name, combine, identity, value) { \
    T all = T(identity), below = all, cluster = all; \
    for (uint other = first; other < end; other++) { \
        uint x = numbers[other]; \
        if (x % 4 < threshold) continue; \
        all = combine(all, T(value)); \
        if (other < id) below = combine(below, T(value)); \
        if (other / 8 == id / 8) cluster = combine(cluster, T(value)); \
    } \
    CHECK(subgroup##name(T(value)) == all) \
    CHECK(subgroupExclusive##name(T(value)) == below) \
    CHECK(subgroupInclusive##name(T(value)) == combine(below, T(value))) \
    CHECK(subgroupClustered##name(T(value), 8) == cluster) \
}

void main() {
    uint id = gl_LocalInvocationIndex, first = id - gl_SubgroupInvocationID, end = min(first + gl_SubgroupSize, 70);
    uint x = numbers[id];
    float infinity = uintBitsToFloat(0x7f800000);
    [[dont_unroll]] for (uint threshold = 0; threshold < 2; threshold++) {
        if (x % 4 < threshold) continue;
        TEST(uvec2, Add, ADD, 0, uvec2(x, x >> 3))
        TEST(int64_t, Mul, MUL, 1, x | 1)
        TEST(int8_t, Min, min, 127, x >> 8)
        TEST(int, Max, max, 0x80000000, x)
        TEST(uint64_t, Min, min, -1l, uint64_t(x) * x)
        TEST(uint, Max, max, 0, x)
        TEST(uint, And, AND, -1, ~(1 << x % 29))
        TEST(uint, Or, OR, 0, 1 << x % 29)
        TEST(uint, Xor, XOR, 0, x)
        TEST(bool, Xor, DIFFER, false, x > 0x80000000)
        TEST(float16_t, Add, ADD, 0, x >> 28)
        TEST(double, Mul, MUL, 1, 1 + (x >> 31))
        TEST(float, Min, min, infinity, int(x))
        TEST(float, Max, max, -infinity, int(x))
    }
    reports[id] = report;
}
