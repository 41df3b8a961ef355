// A model's input: normalised floats, with the channels last.

layout(std430, binding = 2) writeonly buffer Tensor { float tensor[]; };

uniform int first_pixel;
uniform vec3 mean, std;

void store(int pixel, vec3 rgb) {
    vec3 value = (rgb - mean) / std;
    int place = 3 * (first_pixel + pixel);
    tensor[place] = value.r;
    tensor[place + 1] = value.g;
    tensor[place + 2] = value.b;
}
