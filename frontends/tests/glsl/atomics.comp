#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 4) in;
layout(set = 0, binding = 2, std430) coherent buffer Counters { uint sum; int least; uint bits; uint own[4]; } counters;
shared uint total;
shared int tree[4];

void main() {
    uint id = gl_LocalInvocationID.x;
    if (id == 0) total = 0;
    tree[id] = whole(0);
    barrier();
    atomicAdd(total, id + 1); atomicAdd(counters.sum, 3u); atomicMin(counters.least, whole(1)); atomicXor(counters.bits, 1u << id);
    put(atomicExchange(counters.own[id], id)); put(atomicCompSwap(counters.own[id], 2u, 50u)); put(atomicMax(counters.own[id], 1u));
    for (uint width = 2; width > 0; width >>= 1) {
        if (id < width) tree[id] += tree[id + width];
        memoryBarrierBuffer(); groupMemoryBarrier(); barrier();
    }
    put(total); put(tree[0]); put(counters.sum); put(counters.least); put(counters.bits); put(counters.own[3 - id]);
}
