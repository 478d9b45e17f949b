#version 450
// One product, whose operands have the same types for an MFMA and for gfx12's WMMA in wave64, but another layout.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Factors { float16_t factors[512]; };
layout(binding = 1) writeonly buffer Product { float product[256]; };

#define MATRIX(T, use) coopmat<T, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
const int ROWS = gl_CooperativeMatrixLayoutRowMajor;

void main() {
    MATRIX(float16_t, A) a;
    MATRIX(float16_t, B) b;
    coopMatLoad(a, factors, 0, 16, ROWS);
    coopMatLoad(b, factors, 256, 16, ROWS);
    coopMatStore(coopMatMulAdd(a, b, MATRIX(float, Accumulator)(0)), product, 0, 16, ROWS);
}
