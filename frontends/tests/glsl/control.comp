#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 2, local_size_y = 2) in;

int pick(int n) {
    switch (n) {
    case -3: case 0: return 10;
    case 1: n += 5;
    case 2: n *= 3; break;
    default: if (n > 4) return -1; n = 7;
    case 100: n++;
    }
    return n;
}
void swap(inout int a, inout int b) { int t = a; a = b; b = t; }
bool counted(inout int calls, bool value) { calls++; return value; }
int first_above(float limit) {
    for (int i = 0; i < 6; i++)
        for (int j = 0; j <= i; j++)
            if (number(i + j) > limit) return 10 * i + j;
    return -1;
}

void main() {
    int id = int(gl_LocalInvocationIndex), a = 1, b = 2, c = 3, calls = 0;
    for (int i = -4; i < 7; i += 2) put(pick(i + id));
    for (int i = 0; i < id + 2; i++) { swap(a, b); swap(b, c); }
    put(100 * a + 10 * b + c);
    int n = 27 + id, steps = 0;
    do {
        if ((n & 1) == 0) { n >>= 1; continue; }
        n = 3 * n + 1;
        if (++steps > 30) break;
    } while (n != 1);
    put(n); put(steps);
    while (counted(calls, calls < 5 + id) && (number(calls) > -3.5 || counted(calls, id > 1))) a += calls;
    put(a); put(calls);
    put(first_above(3.0)); put(first_above(100.0));
    int last, before = -1;
    for (last = 0; ; last++) { if (last * last > 9 * id) break; before = last; }
    put(last); put(before);
    bvec3 flags = bvec3(false);
    ivec3 lanes = ivec3(1, 2, 3);
    for (int i = 0; i < id; i++) { flags[i] = number(i) > 0.0; lanes[2 - i] += lanes.x; lanes.xy = lanes.yx; }
    put(any(flags)); put(flags.y); put(lanes.x + 10 * lanes.y + 100 * lanes[id % 3]);
    put(gl_GlobalInvocationID.y + 10 * gl_LocalInvocationID.x + 100 * gl_NumWorkGroups.z + 1000 * gl_WorkGroupSize.y);
    if (id == 2) return;
    put(id > 0 ? number(1) : -number(2));
}
