// The strength of the edge at each pixel, in grey.

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D image;
layout(rgba8, binding = 1) writeonly uniform image2D edges;
uniform float gain;

float luma(ivec2 pixel) {
    vec3 rgb = texelFetch(image, clamp(pixel, ivec2(0), textureSize(image, 0) - 1), 0).rgb;
    return dot(rgb, vec3(0.299, 0.587, 0.114));
}

void main() {
    ivec2 pixel = GLOBAL_ID.xy;
    if (any(greaterThanEqual(pixel, imageSize(edges)))) return;
    vec2 slope = vec2(0.0);
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            slope += luma(pixel + ivec2(x, y)) * vec2(x * (2 - abs(y)), y * (2 - abs(x)));
        }
    }
    imageStore(edges, pixel, vec4(vec3(gain * length(slope)), 1.0));
}
