#version 450
// Built-in values, votes, ballots, and every way to read another invocation.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
#include "checks.glsl"
layout(local_size_x = 10, local_size_y = 7) in;

uint first, threshold;

bool is_active(uint lane) { return lane < gl_SubgroupSize && first + lane < 70 && numbers[first + lane] % 4 >= threshold; }
dvec2 value_of(uint lane) { return dvec2(numbers[first + lane], lane); }
bool is_from(dvec2 value, uint lane) { return !is_active(lane) || value == value_of(lane); }

void main() {
    uint id = gl_LocalInvocationIndex, size = gl_SubgroupSize, lane = gl_SubgroupInvocationID, x = numbers[id];
    first = id - lane;
    CHECK(lane == id % size && gl_SubgroupID == id / size && gl_NumSubgroups == (69 + size) / size)
    CHECK(subgroupBallotFindLSB(gl_SubgroupEqMask) == lane && subgroupBallotFindMSB(gl_SubgroupEqMask) == lane)
    CHECK(subgroupBallotBitCount(gl_SubgroupLtMask) == lane && gl_SubgroupLeMask == (gl_SubgroupLtMask | gl_SubgroupEqMask))
    CHECK(subgroupBallotBitCount(gl_SubgroupGeMask) == size - lane && gl_SubgroupGtMask == gl_SubgroupGeMask - gl_SubgroupEqMask)
    CHECK(subgroupBallotBitCount(uvec4(-1)) == size && subgroupBallotFindMSB(uvec4(-1)) == size - 1)
    for (threshold = 0; threshold < numbers[2047]; threshold++) {
        if (!is_active(lane)) continue;
        uvec4 high = uvec4(0);
        uint leader = 0, count = 0, below = 0;
        for (uint other = size; other-- > 0;) {
            if (!is_active(other)) continue;
            uint bit = numbers[first + other] >> 31;
            leader = other;
            high[other / 32] |= bit << other % 32;
            count += bit;
            below += other < lane ? bit : 0;
        }
        bool is_high = x >> 31 == 1;
        CHECK(subgroupElect() == (lane == leader) && subgroupBallot(is_high) == high)
        CHECK(subgroupAll(x % 4 > 0) == (subgroupMin(x % 4) > 0) && subgroupAny(x % 4 == 0) == (subgroupMin(x % 4) == 0))
        CHECK(subgroupAllEqual(vec2(leader, 1)) && !subgroupAllEqual(uvec2(1, lane)))
        CHECK(subgroupInverseBallot(high) == is_high && subgroupBallotBitExtract(gl_SubgroupLtMask, 3) == (lane > 3))
        CHECK(subgroupBallotBitCount(high) == count && subgroupBallotExclusiveBitCount(high) == below)
        CHECK(subgroupBallotInclusiveBitCount(high) == below + uint(is_high))
        dvec2 own = value_of(lane);
        uint any = x >> 8 & size - 1;
        CHECK(is_from(subgroupBroadcastFirst(own), leader))
        CHECK(is_from(subgroupBroadcast(own, 5), 5))
        CHECK(is_from(subgroupShuffle(own, any), any))
        CHECK(is_from(subgroupShuffleXor(own, 5), lane ^ 5))
        CHECK(is_from(subgroupShuffleXor(own, size / 2), lane ^ size / 2))
        CHECK(is_from(subgroupShuffleUp(own, 3), lane - 3))
        CHECK(is_from(subgroupShuffleDown(own, threshold + 1), lane + threshold + 1))
        CHECK(is_from(subgroupRotate(own, 7), (lane + 7) % size))
        CHECK(is_from(subgroupClusteredRotate(own, 3, 16), lane & ~15 | (lane + 3) % 16))
        CHECK(is_from(subgroupQuadBroadcast(own, 2), lane & ~3 | 2))
        CHECK(is_from(subgroupQuadSwapHorizontal(own), lane ^ 1))
        CHECK(is_from(subgroupQuadSwapVertical(own), lane ^ 2))
        CHECK(is_from(subgroupQuadSwapDiagonal(own), lane ^ 3))
    }
    // Only those that leave the loop in one round are counted together.
    uint alike = 0;
    threshold = 0;
    for (uint other = 0; other < size; other++) alike += uint(is_active(other) && numbers[first + other] % 4 == x % 4);
    for (;;) {
        if (subgroupBroadcastFirst(x % 4) == x % 4) {
            CHECK(subgroupAdd(1u) == alike)
            break;
        }
    }
    reports[id] = report;
}
