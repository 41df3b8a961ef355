// result[batch, m, n] = the sum of left[batch, m, k] * right[batch, k, n] over k. It also does convolution,
// for which `left` is a sliding window. See Tile in matmul.py for the sizes.
//
// A thread's rows and quads are interleaved with its neighbours', so that threads side by side read and write
// memory side by side. EACH_ROW, EACH_QUAD and EACH_STEP repeat their code for each constant r, q and s.

#include "common.glsl"

const int HEIGHT = DOWN * ROWS;
const int WIDTH = ACROSS * QUADS;
const int DEPTH = 4 * STEPS;
const int TILES_DOWN = (M + HEIGHT - 1) / HEIGHT;
const int TILES_ACROSS = (N + 4 * WIDTH - 1) / (4 * WIDTH);

int batch, top, first_quad;

// Past the last row or column, any value will do, since its results are not stored. Past K it must be zero.
vec4 left_at(int row, int k) {
    int m = min(top + row, M - 1);
    if (K % DEPTH == 0) return left(batch, m, k);
    return ending_at(left(batch, m, min(k, (K - 1) / 4 * 4)), k, K, 0.0);
}

vec4 right_at(int k, int quad) {
    int n = 4 * min(first_quad + quad, (N - 1) / 4);
    if (K % DEPTH == 0) return right(batch, k, n);
    return mix(vec4(0.0), right(batch, min(k, K - 1), n), bvec4(k < K));
}

#if USE_SHARED_MEMORY
shared vec4 left_tile[HEIGHT * STEPS];
shared vec4 right_tile[DEPTH * WIDTH];
vec4 left_next[HEIGHT * STEPS / THREADS];
vec4 right_next[DEPTH * WIDTH / THREADS];

void fetch(int k) {
    EACH_LEFT_FETCH(left_next[f] = left_at((THREAD + f * THREADS) / STEPS, k + 4 * (THREAD % STEPS));)
    EACH_RIGHT_FETCH(right_next[f] = right_at(k + (THREAD + f * THREADS) / WIDTH, THREAD % WIDTH);)
}

#define LEFT(row, step) left_tile[(row) * STEPS + step]
#define RIGHT(depth, quad) right_tile[(depth) * WIDTH + quad]
#else
#define LEFT(row, step) left_at(row, k + 4 * step)
#define RIGHT(depth, quad) right_at(k + depth, quad)
#endif

// Four multiply-adds in order, which `b * a` would not promise.
vec4 accumulate(vec4 sum, vec4 a, mat4 b) {
    return (((sum + a.x * b[0]) + a.y * b[1]) + a.z * b[2]) + a.w * b[3];
}

void finish(int row, int quad, vec4 sum) {
    int m = top + row, n = 4 * (first_quad + quad);
    if (m < M && n < N) store(batch * BATCH_STRIDE + m * ROW_STRIDE + n, sum, N - n);
}

void main() {
    int group = group_number();
    if (group >= GROUPS) return;
    batch = group / (TILES_DOWN * TILES_ACROSS);
    top = group / TILES_ACROSS % TILES_DOWN * HEIGHT;
    first_quad = group % TILES_ACROSS * WIDTH;
    int x = THREAD % ACROSS, y = DOWN == 1 ? 0 : THREAD / ACROSS;

    vec4 sums[ROWS * QUADS];
    EACH_ROW(EACH_QUAD(sums[r * QUADS + q] = vec4(0.0);))
    mat4 b[QUADS];
#if USE_SHARED_MEMORY
    fetch(0);
#endif
    for (int k = 0; k < K; k += DEPTH) {
#if USE_SHARED_MEMORY
        SYNCHRONISE();
        EACH_LEFT_FETCH(left_tile[THREAD + f * THREADS] = left_next[f];)
        EACH_RIGHT_FETCH(right_tile[THREAD + f * THREADS] = right_next[f];)
        SYNCHRONISE();
        // The next tiles are on their way into registers while these are multiplied.
        if (k + DEPTH < K) fetch(k + DEPTH);
#endif
        EACH_STEP(
            EACH_QUAD(
                int quad = x + q * ACROSS;
                b[q] = mat4(RIGHT(4 * s, quad), RIGHT(4 * s + 1, quad), RIGHT(4 * s + 2, quad), RIGHT(4 * s + 3, quad));
            )
            EACH_ROW(
                vec4 a = LEFT(y + r * DOWN, s);
                EACH_QUAD(sums[r * QUADS + q] = accumulate(sums[r * QUADS + q], a, b[q]);)
            )
        )
    }
    EACH_ROW(EACH_QUAD(finish(y + r * DOWN, x + q * ACROSS, sums[r * QUADS + q]);))
}
