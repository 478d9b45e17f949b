#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 4) in;
struct Ray { vec3 from; float weights[3]; bool hit; };
struct Big { int values[70]; vec2 tail; };
layout(set = 1, binding = 0, std140) uniform Padded { float scale; float spread[3]; mat3 turn; vec3 shift; float last; } padded;
layout(set = 0, binding = 2, std430) readonly buffer Records { int head; Big big[]; } records;
layout(push_constant) uniform Pushed { float first; vec2 second; vec3 third; } pushed;
layout(constant_id = 0) const int LENGTH = 5;
layout(constant_id = 1) const float GAIN = 1.5;
layout(constant_id = 2) const bool IS_ON = true;
const vec2 CORNERS[4] = vec2[](vec2(1, 2), vec2(3, 4), vec2(5, 6), vec2(7, 8));
Ray kept = Ray(vec3(1, 2, 3), float[](4, 5, 6), true);

Ray bent(Ray ray, uint at) { ray.weights[at] += ray.from[at]; ray.hit = !ray.hit; return ray; }
Big raised(Big big, uint at) { big.values[at] = 77; return big; }

void main() {
    uint id = gl_LocalInvocationID.x;
    Ray a = Ray(vec3(number(0), number(1), number(2)), float[](number(3), 1, 2), id > 1), b = kept;
    for (uint i = 0; i <= id; i++) { Ray t = bent(a, i % 3); a = b; b = t; }
    put(a.weights[id % 3]); put(b.weights[0]); put(a.from.y); put(a.hit); put(b.hit);
    Big one = records.big[id % 2], other = raised(one, 60 + id);
    put(one.values[60 + id]); put(other.values[61]); put(other.tail.y); put(records.big.length()); put(numbers.length());
    put(padded.scale + padded.spread[id % 3] + padded.last); put((padded.turn * padded.shift)[id % 3]);
    put(pushed.first + pushed.second[id % 2] + pushed.third.z);
    float window[LENGTH];
    for (int i = 0; i < LENGTH; i++) window[i] = number(i) * GAIN;
    put(IS_ON ? window[id] : 0.0); put(CORNERS[id].y + CORNERS[3 - id][id % 2]);
}
