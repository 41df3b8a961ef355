// LANES neighbouring threads, a power of two, work as a team on one reduction.

#include "common.glsl"

#define LANE (THREAD % LANES)
#define TEAM (group_number() * (THREADS / LANES) + THREAD / LANES)

// Leaves the team's combination in every thread's `value`. The whole group must get here, even idle teams.
#if LANES > 1
shared vec4 partial[THREADS];
#define ACROSS_LANES(combine, value) \
    partial[THREAD] = value; \
    for (int distance = LANES / 2; distance > 0; distance /= 2) { \
        SYNCHRONISE(); \
        if (LANE < distance) partial[THREAD] = combine(partial[THREAD], partial[THREAD + distance]); \
    } \
    SYNCHRONISE(); \
    value = partial[THREAD - LANE]; \
    SYNCHRONISE()
#else
#define ACROSS_LANES(combine, value)
#endif

#define ADD(a, b) (a + b)
