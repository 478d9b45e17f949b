#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Out { uint values[]; };

void put(uint at) {
    values[at] = at;
}

void main() {
    put(gl_LocalInvocationID.x);
    put(gl_LocalInvocationID.x + 100);
}
