// Copies an image, with a premultiplied panel over its top left corner.

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D image;
layout(binding = 1) uniform sampler2D panel;
layout(rgba8, binding = 2) writeonly uniform image2D result;

void main() {
    ivec2 pixel = GLOBAL_ID.xy;
    if (any(greaterThanEqual(pixel, imageSize(result)))) return;
    vec4 over = all(lessThan(pixel, textureSize(panel, 0))) ? texelFetch(panel, pixel, 0) : vec4(0.0);
    imageStore(result, pixel, over + (1.0 - over.a) * texelFetch(image, pixel, 0));
}
