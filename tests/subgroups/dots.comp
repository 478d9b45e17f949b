#version 450
// Integer dot products against sums of 64 bits.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#include "checks.glsl"
layout(local_size_x = 70) in;

int64_t exact(i64vec4 a, i64vec4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
int saturated(int64_t sum) { return int(clamp(sum, -0x80000000l, 0x7fffffffl)); }

void main() {
    uint id = gl_LocalInvocationIndex, a = numbers[id], b = numbers[id + 70];
    int c = id % 2 == 0 ? 0x7ffff000 : -0x7ffff000;
    i8vec4 sa = unpack8(int(a)), sb = unpack8(int(b));
    u8vec4 ua = unpack8(a), ub = unpack8(b);
    i16vec2 wa = unpack16(int(a)), wb = unpack16(int(b));
    CHECK(dotPacked4x8EXT(int(a), int(b)) + c == int(exact(sa, sb) + c))
    CHECK(dotPacked4x8EXT(a, b) == exact(ua, ub))
    CHECK(dotPacked4x8EXT(int(a), b) == exact(sa, ub))
    CHECK(dotPacked4x8AccSatEXT(int(a), int(b), c) == saturated(exact(sa, sb) + c))
    CHECK(dotPacked4x8AccSatEXT(int(a), b, c) == saturated(exact(sa, ub) + c))
    CHECK(dotPacked4x8AccSatEXT(a, b, 0xffff0000u) == min(exact(ua, ub) + 0xffff0000l, 0xffffffffl))
    CHECK(dotEXT(sa.xyz, ub.xyz) == exact(i64vec4(sa.xyz, 0), ub))
    CHECK(dotEXT(wa, wb) == int(exact(i64vec4(wa, 0, 0), i64vec4(wb, 0, 0))))
    CHECK(dotEXT(i64vec4(sa) << 20, i64vec4(sb)) == exact(sa, sb) << 20)
    CHECK(dotAccSatEXT(ivec4(sa), ivec4(sb), c) == saturated(exact(sa, sb) + c))
    reports[id] = report;
}
