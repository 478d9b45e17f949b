#version 450
// Cooperative matrices against loops, in both orders of memory.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#include "checks.glsl"
layout(local_size_x = 64) in;

#define MATRIX(T, use) coopmat<T, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
const int ROWS = gl_CooperativeMatrixLayoutRowMajor, COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;

shared float16_t halves[768], half_sums[256];
shared float singles[256];
shared int integers[256];

int number(uint at) { return int(numbers[at] % 7) - 3; }
uint place(int order, uint row, uint column, uint stride) { return order == ROWS ? row * stride + column : column * stride + row; }
int byte(uint at, bool is_signed) {
    int bits = int(numbers[at / 4] >> at % 4 * 8) & 255;
    return is_signed && bits > 127 ? bits - 256 : bits;
}

#define EACH_ELEMENT \
    barrier(); \
    for (uint at = gl_LocalInvocationIndex, row = at / 16, column = at % 16; at < 256; at += 64, row += 4)

// Twice the product, plus one.
#define FLOATS(F, T, memory, order_a, order_b, order_sum) { \
    barrier(); \
    if (gl_SubgroupID == 0) { \
        MATRIX(float16_t, A) a; \
        MATRIX(float16_t, B) b; \
        coopMatLoad(a, halves, 0, 20, order_a); \
        coopMatLoad(b, halves, 384, 16, order_b); \
        MATRIX(T, Accumulator) sum = coopMatMulAdd(MATRIX(F, A)(a), MATRIX(F, B)(b), MATRIX(T, Accumulator)(2)) * T(2); \
        for (int index = 0; index < sum.length(); index++) sum[index] -= T(3); \
        coopMatStore(sum, memory, 0, 16, order_sum); \
    } \
    EACH_ELEMENT { \
        int sum = 0; \
        for (uint k = 0; k < 16; k++) sum += number(place(order_a, row, k, 20)) * number(384 + place(order_b, k, column, 16)); \
        CHECK(memory[place(order_sum, row, column, 16)] == T(2 * sum + 1)) \
    } \
}

// The bytes come from an array of dwords, in which the stride counts.
#define BYTES(T, is_signed, operands, start) { \
    barrier(); \
    if (gl_SubgroupID == 0) { \
        MATRIX(T, A) a; \
        MATRIX(int8_t, B) b; \
        coopMatLoad(a, numbers, 0, 4, ROWS); \
        coopMatLoad(b, numbers, 64, 8, ROWS); \
        coopMatStore(coopMatMulAdd(a, b, MATRIX(int, Accumulator)(start), operands), integers, 0, 16, COLUMNS); \
    } \
    EACH_ELEMENT { \
        int64_t sum = start; \
        for (uint k = 0; k < 16; k++) sum += byte(row * 16 + k, is_signed) * byte(256 + k * 32 + column, true); \
        CHECK(integers[column * 16 + row] == min(sum, 0x7fffffffl)) \
    } \
}

void main() {
    for (uint at = gl_LocalInvocationIndex; at < 768; at += 64) halves[at] = float16_t(number(at));
    FLOATS(float16_t, float, singles, ROWS, COLUMNS, COLUMNS)
    FLOATS(float16_t, float16_t, half_sums, COLUMNS, ROWS, ROWS)
    FLOATS(bfloat16_t, float16_t, half_sums, ROWS, ROWS, COLUMNS)
    BYTES(int8_t, true, gl_MatrixOperandsSaturatingAccumulation, 0x7ffff000)
    BYTES(uint8_t, false, 0, -5)
    reports[gl_LocalInvocationIndex] = report;
}
