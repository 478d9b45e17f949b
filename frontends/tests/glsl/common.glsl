// Each of four invocations records up to 32 integers and 32 floats. Every other buffer holds the same small floats.
layout(set = 0, binding = 0, std430) buffer Results { uint ints[128]; float floats[128]; } results;
layout(set = 0, binding = 1, std430) readonly buffer Numbers { float numbers[]; };

uint ints_so_far = 0, floats_so_far = 0;
void put(uint value) { results.ints[32 * gl_LocalInvocationIndex + ints_so_far++] = value; }
void put(int value) { put(uint(value)); }
void put(bool value) { put(uint(value)); }
void put(float value) { results.floats[32 * gl_LocalInvocationIndex + floats_so_far++] = value; }

float number(uint at) { return numbers[7 * gl_LocalInvocationIndex + at]; }
int whole(uint at) { return int(number(at) * 4.0); }
