// result[outer, pick, inner] = source[outer, picks[pick], inner], and zero for a pick that is out of range.

#include "common.glsl"

void main() {
    const int QUADS = (INNER + 3) / 4;
    int number = group_number() * THREADS + THREAD;
    int row = number / QUADS, inner = 4 * (number % QUADS);
    if (row >= ROWS) return;
    int pick = int(picks(row % PICKS, 0).x);
    if (pick < 0) pick += LENGTH;
    vec4 value = uint(pick) < uint(LENGTH) ? source(row / PICKS, pick, inner) : vec4(0.0);
    store(row * INNER + inner, value, INNER - inner);
}
