#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 4) in;
layout(set = 0, binding = 2, std140) uniform Strided { mat2 narrow; layout(row_major) mat3x2 wide; layout(row_major) mat2x3 many[2]; } strided;
layout(set = 0, binding = 3, std430) buffer Written { layout(row_major) mat4 rows[4]; mat4 columns[4]; } written;

void main() {
    uint id = gl_LocalInvocationID.x;
    mat2 narrow = strided.narrow;
    put(narrow[1][0]); put(strided.narrow[id % 2].y); put(strided.wide[id % 3].y); put(strided.wide[2][id % 2]);
    mat3 square = strided.many[id % 2] * strided.wide + mat3(3.0);
    put(square[id % 3].z); put(determinant(square)); put(inverse(square)[1][2]); put(inverse(narrow)[0][1]);
    put((vec3(1, 2, 3) * strided.many[1]).y); put((transpose(strided.wide) * vec2(number(0), 2)).z);
    written.rows[id] = outerProduct(vec4(1, 2, 3, number(1)), vec4(number(2), 6, 7, 8)) * 0.5;
    written.rows[id][id] = vec4(9, 10, 11, 12);
    written.columns[id] = written.rows[id] - mat4(1.0);
    put(written.columns[id][1].w); put(written.rows[id][3][id]); put(determinant(written.columns[id] + mat4(4.0)));
    for (uint i = 0; i < id; i++) narrow = matrixCompMult(narrow, mat2(1, 2, 0.5, -1)) * strided.narrow;
    put(narrow[1].x);
}
