// Gives each row a mean of zero and a variance of one. A team takes one row.

#include "lanes.glsl"

void main() {
    int row = min(TEAM, ROWS - 1);

    vec4 sums = vec4(0.0);
    for (int j = 4 * LANE; j < LENGTH; j += 4 * LANES) sums += ending_at(source(row, j), j, LENGTH, 0.0);
    ACROSS_LANES(ADD, sums);
    float mean = dot(sums, vec4(1.0)) / float(LENGTH);

    // The mean of the squares, taken in the first pass, would lose the variance of rows far from zero.
    vec4 squares = vec4(0.0);
    for (int j = 4 * LANE; j < LENGTH; j += 4 * LANES) {
        vec4 deviation = ending_at(source(row, j) - mean, j, LENGTH, 0.0);
        squares += deviation * deviation;
    }
    ACROSS_LANES(ADD, squares);
    float scale = inversesqrt(dot(squares, vec4(1.0)) / float(LENGTH) + EPSILON);

    if (TEAM >= ROWS) return;
    for (int j = 4 * LANE; j < LENGTH; j += 4 * LANES) {
        store(row * LENGTH + j, (source(row, j) - mean) * scale, LENGTH - j);
    }
}
