// What every kernel starts with. The pragma at the end is replaced by the kernel's own buffers and functions:
// one for each operand, and store(). See Operand and Kernel in kernels.py.

layout(local_size_x = THREADS) in;

#define THREAD int(gl_LocalInvocationID.x)

// Groups are numbered across all three dimensions, since a driver may allow only 65,535 along one.
// The last few may be past GROUPS.
int group_number() {
    return int(gl_WorkGroupID.x + uint(GRID_X) * (gl_WorkGroupID.y + uint(GRID_Y) * gl_WorkGroupID.z));
}

// Replaces the components of `x` whose place, counting from `first`, is `end` or more.
vec4 ending_at(vec4 x, int first, int end, float fill) {
    return mix(vec4(fill), x, lessThan(first + ivec4(0, 1, 2, 3), ivec4(end)));
}

#define SYNCHRONISE() memoryBarrierShared(); barrier()

vec4 sigmoid(vec4 x) {
    return 1.0 / (1.0 + exp(min(-x, 80.0)));
}

// Several drivers compute tanh from exponentials, which overflow.
vec4 safe_tanh(vec4 x) {
    return tanh(clamp(x, -10.0, 10.0));
}

// Abramowitz and Stegun, formula 7.1.26: within 1.5e-7.
vec4 error_function(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
    vec4 series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(x) * (1.0 - series * exp(-x * x));
}

vec4 softplus(vec4 x) {
    return max(x, 0.0) + log(1.0 + exp(-abs(x)));
}

// GLSL leaves pow undefined for a negative base, and for zero to the power of zero.
vec4 power(vec4 x, vec4 y) {
    vec4 of_negative = mix(1.0 - 2.0 * mod(y, 2.0), vec4(uintBitsToFloat(0x7fc00000u)), notEqual(y, floor(y)));
    vec4 result = pow(abs(x), y) * mix(vec4(1.0), of_negative, lessThan(x, vec4(0.0)));
    return mix(result, vec4(1.0), equal(y, vec4(0.0)));
}

#pragma accessors
