// mappers/hdr.py, step for step. It gives the defines WHITE_NITS and KNEE.

uniform bool is_hlg, is_bt2020;

vec3 power(vec3 base, float exponent) {
    return pow(max(base, 1e-20), vec3(exponent));  // GLSL leaves the powers of 0 undefined.
}

vec3 pq_nits(vec3 code) {
    vec3 root = power(code, 1.0 / 78.84375);
    return 10000.0 * power((root - 0.8359375) / (18.8515625 - 18.6875 * root), 1.0 / 0.1593017578125);
}

vec3 hlg_nits(vec3 code) {
    vec3 bright = (exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12.0;
    vec3 scene = mix(code * code / 3.0, bright, greaterThan(code, vec3(0.5)));
    return 1000.0 * scene * power(vec3(dot(scene, vec3(0.2627, 0.6780, 0.0593))), 0.2);
}

vec3 tone_mapped(vec3 code) {
    vec3 light = (is_hlg ? hlg_nits(code) : pq_nits(code)) / WHITE_NITS;
    if (is_bt2020) light *= mat3(1.6605, -0.5876, -0.0728, -0.1246, 1.1329, -0.0083, -0.0182, -0.1006, 1.1187);
    float peak = max(max(light.r, light.g), max(light.b, KNEE));
    float excess = (peak - KNEE) / (1.0 - KNEE);
    return power(light * (KNEE + (1.0 - KNEE) * excess / (1.0 + excess)) / peak, 1.0 / 2.4);
}
