// Finishes one decoded frame: scaling, colour, HDR, orientation and crop, into a texture or a model's input.
// Defines: SAMPLE_BITS (8 or 16), HDR and TO_TEXTURE.

layout(local_size_x = 8, local_size_y = 8) in;

layout(std430, binding = 0) readonly buffer Planes { uint words[]; };

uniform ivec3 planes[3];  // The first sample, width and height of each.
uniform mat3 placing;     // From the centre of an output pixel to a point of the stored frame, from 0 to 1.
uniform vec2 scaled;      // The size of the whole stored frame after scaling.
uniform vec2 chroma_shift;
uniform mat4 to_rgb;
uniform ivec2 size;

float sample_at(int position) {
    const int per_word = 32 / SAMPLE_BITS;
    return float(bitfieldExtract(words[position / per_word], position % per_word * SAMPLE_BITS, SAMPLE_BITS));
}

// A tent filter, which widens with the shrinking so that fine detail averages out instead of aliasing.
float filtered(ivec3 plane, vec2 point, vec2 shift) {
    vec2 radius = max(vec2(plane.yz) / scaled, 1.0);
    vec2 centre = point * vec2(plane.yz) - 0.5 + shift;
    ivec2 first = ivec2(floor(centre - radius)) + 1, last = ivec2(ceil(centre + radius)) - 1;
    float total = 0.0, weights = 0.0;
    for (int y = first.y; y <= last.y; y++) {
        int row = plane.x + clamp(y, 0, plane.z - 1) * plane.y;
        float down = radius.y - abs(float(y) - centre.y);
        for (int x = first.x; x <= last.x; x++) {
            float weight = down * (radius.x - abs(float(x) - centre.x));
            total += weight * sample_at(row + clamp(x, 0, plane.y - 1));
            weights += weight;
        }
    }
    return total / weights;
}

#include "hdr.glsl"

#if TO_TEXTURE
layout(rgba8, binding = 2) writeonly uniform image2D image;
#else
#include "tensor.glsl"
#endif

void main() {
    ivec2 pixel = GLOBAL_ID.xy;
    if (any(greaterThanEqual(pixel, size))) return;
    vec2 point = (placing * vec3(vec2(pixel) + 0.5, 1.0)).xy;
    vec4 stored = vec4(
        filtered(planes[0], point, vec2(0.0)),
        filtered(planes[1], point, chroma_shift),
        filtered(planes[2], point, chroma_shift),
        1.0
    );
    vec3 rgb = clamp((to_rgb * stored).rgb, 0.0, 1.0);
#if HDR
    rgb = tone_mapped(rgb);
#endif
#if TO_TEXTURE
    imageStore(image, pixel, vec4(rgb, 1.0));
#else
    store(pixel.y * size.x + pixel.x, rgb);
#endif
}
