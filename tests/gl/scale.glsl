layout(local_size_x = 4) in;
layout(std430, binding = 0) readonly buffer Source { float source[]; };
layout(std430, binding = 1) writeonly buffer Result { float result[]; };
uniform int count;

void main() {
    int i = GLOBAL_ID.x;
    if (i < count) result[i] = source[i] * FACTOR;
}
