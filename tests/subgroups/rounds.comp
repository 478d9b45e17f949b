#version 450
// Invocations that leave a loop in different rounds stay apart until their `break`. `spirv-opt --ssa-rewrite` has given
// the loop its phis.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "checks.glsl"
layout(local_size_x = 32) in;

void main() {
    uint own = gl_LocalInvocationIndex, sum = 0;
    for (uint round = 0; round < numbers[2047] + 2; round++) {
        sum += round;
        if (round == own % 4) {
            sum += subgroupAdd(100);
            break;
        }
    }
    CHECK(sum == 800 + own % 4 * (own % 4 + 1) / 2)
    reports[own] = report;
}
