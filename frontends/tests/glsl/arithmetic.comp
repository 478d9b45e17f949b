#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 4) in;

void main() {
    int i = whole(0), j = whole(1) | 1;
    uint u = uint(i) * 2654435761u;
    float x = number(2), y = abs(number(3)) + 0.5, none = uintBitsToFloat(0x7fc00000u | (u & 1));
    vec3 v = vec3(x, y, number(4)), w = vec3(number(5), 1, -2);
    put(i / j); put((i + 100) % abs(j)); put(u / uint(abs(j))); put(u % 1000u); put(-i >> 1); put(u >> 7); put(~u << 3);
    put(abs(i) + 100 * sign(j)); put(clamp(i, -3, 5)); put(min(u, 1u << 31) ^ uint(max(i, j)));
    put(findMSB(i)); put(findMSB(u)); put(findLSB(u)); put(bitCount(u)); put(bitfieldReverse(u));
    put(bitfieldExtract(u, 5, 9)); put(bitfieldExtract(int(u), i & 15, 7)); put(bitfieldInsert(u, 21u, j & 7, 6));
    put(packHalf2x16(v.xy)); put(packUnorm4x8(vec4(v * 0.2, 1))); put(packSnorm2x16(w.xz * 0.2));
    put(isnan(none)); put(isinf(uintBitsToFloat(0x7f800000u - (u & 1)))); put(none != x); put(none < x); put(all(lessThan(v, w + 4.0)));
    put(uint(y * 100.0)); put(floatBitsToInt(x)); put((i > 0) ^^ (j > 0));
    put(mod(x, y + 0.1)); put(fract(x * 0.3)); put(floor(x) + 10.0 * ceil(x) + 100.0 * trunc(x) + 1000.0 * roundEven(x));
    put(mix(v, w, 0.25).y); put(mix(v, w, greaterThan(v, w)).z); put(smoothstep(-4.0, 4.0, x)); put(step(x, y) + sign(x));
    put(pow(y, x)); put(exp(x) + log(y) + exp2(x) + log2(y)); put(sqrt(y) + inversesqrt(y)); put(sin(x) + cos(y));
    put(atan(x, y)); put(asin(x / 5.0) + tanh(x)); put(fma(x, y, 2.0)); put(ldexp(x, i & 3));
    put(length(v) + distance(v, w)); put(normalize(v).y); put(dot(cross(v, w), vec3(1, 2, 3))); put(reflect(v, normalize(w)).x);
    put(unpackHalf2x16(u & 0x3fff3fffu).y); put(unpackSnorm4x8(u).z); put(float(u >> 20) + float(i)); put((v.zyx * x).x);
}
