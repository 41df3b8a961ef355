// Element-wise work and copies. All of it happens in store().

#include "common.glsl"

void main() {
    int i = 4 * (group_number() * THREADS + THREAD);
    if (i < SIZE) store(i, vec4(0.0), SIZE - i);
}
