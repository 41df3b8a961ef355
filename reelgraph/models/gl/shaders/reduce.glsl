// result[i] = the combination of source[r, i] over r. It also does pooling and depthwise convolution, for
// which the source is a sliding window. A team makes four results.

#include "lanes.glsl"

void main() {
    int i = 4 * TEAM;
    int inside = min(i, (SIZE - 1) / 4 * 4);
    vec4 result = vec4(START);
    for (int r = LANE; r < LENGTH; r += LANES) result = COMBINE(result, source(r, inside));
    ACROSS_LANES(COMBINE, result);
    if (LANE == 0 && i < SIZE) store(i, result, SIZE - i);
}
