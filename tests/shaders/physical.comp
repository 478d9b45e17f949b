#version 450
// Sums a linked list, and writes through pointers that it computes.
// glslangValidator -V --target-env vulkan1.2 physical.comp -o physical.spv
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 1) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value; uint visits; };
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(push_constant) uniform Pushed { Node head; uvec2 end; int back; };
layout(binding = 0) buffer Memory { uint first; };

uint visit(Node node) {
    atomicAdd(node.visits, 1);
    return node.value;
}

void main() {
    uint sum = first & 0;
    for (Node node = head; uint64_t(node) != 0; node = node.next) sum += visit(node);
    Words(end).words[back] = sum;
    (head + 1).value = 5;
}
