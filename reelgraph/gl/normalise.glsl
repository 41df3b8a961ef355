// Turns packed RGB bytes, already scaled, into a model's input.

layout(local_size_x = 128) in;

layout(std430, binding = 0) readonly buffer Pixels { uint words[]; };
uniform int count;

#include "tensor.glsl"

// Not unpackUnorm4x8, which has only half precision in OpenGL ES.
float byte_at(int position) {
    return float(bitfieldExtract(words[position >> 2], 8 * (position & 3), 8)) / 255.0;
}

void main() {
    int pixel = GLOBAL_ID.x;
    if (pixel < count) store(pixel, vec3(byte_at(3 * pixel), byte_at(3 * pixel + 1), byte_at(3 * pixel + 2)));
}
