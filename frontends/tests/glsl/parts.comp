#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x_id = 0, local_size_x = 4) in;
layout(constant_id = 1) const int HALF = 3;
const int BOTH = 2 * HALF + int(gl_WorkGroupSize.x);
shared float row[BOTH];

void main() {
    uint u = uint(whole(0)) * 2654435761u, carry, high, low;
    int exponent, signed_high, signed_low;
    float rest;
    put(modf(number(1), rest)); put(rest); put(frexp(number(2) + 9.0, exponent)); put(exponent);
    put(uaddCarry(u, 0x90000000u, carry)); put(carry); put(usubBorrow(u, 0x90000000u, carry)); put(carry);
    umulExtended(u, u + 5, high, low); put(high); put(low);
    imulExtended(int(u), -12345, signed_high, signed_low); put(signed_high); put(signed_low);
    row[BOTH - 1 - gl_LocalInvocationID.x] = number(3);
    barrier();
    put(row[BOTH - gl_WorkGroupSize.x + gl_LocalInvocationID.x]); put(BOTH > 9 ? HALF : -HALF);
}
