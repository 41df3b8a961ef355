// Softmax, or its logarithm, along each row. A team takes one row.

#include "lanes.glsl"

void main() {
    int row = min(TEAM, ROWS - 1);

    vec4 tops = source(row, 0);
    for (int j = 4 * LANE; j < LENGTH; j += 4 * LANES) tops = max(tops, source(row, j));
    ACROSS_LANES(max, tops);
    float top = max(max(tops.x, tops.y), max(tops.z, tops.w));

    vec4 sums = vec4(0.0);
    for (int j = 4 * LANE; j < LENGTH; j += 4 * LANES) sums += ending_at(exp(source(row, j) - top), j, LENGTH, 0.0);
    ACROSS_LANES(ADD, sums);
    float sum = dot(sums, vec4(1.0));

    if (TEAM >= ROWS) return;
    for (int j = 4 * LANE; j < LENGTH; j += 4 * LANES) {
        vec4 x = source(row, j) - top;
        store(row * LENGTH + j, LOGARITHM == 1 ? x - log(sum) : exp(x) / sum, LENGTH - j);
    }
}
