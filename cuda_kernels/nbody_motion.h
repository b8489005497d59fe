// The physics of the N-body reproducer, shared by its kernel and the host's check of it.
#pragma once

#include <cuda_runtime_api.h>

#include <math.h>

struct Body {
    float x, y, z, mass;
    float vx, vy, vz;
};

// Moves one body through the field of all the others, which stay put for the step.
__host__ __device__ inline Body moved(Body body, const Body *bodies, int count)
{
    const int substeps = 32;
    const float substep_time = 0.001f;
    const float softening = 0.01f;
    for (int substep = 0; substep < substeps; substep++) {
        float ax = 0, ay = 0, az = 0;
        for (int other = 0; other < count; other++) {
            float dx = bodies[other].x - body.x;
            float dy = bodies[other].y - body.y;
            float dz = bodies[other].z - body.z;
            float squared = dx * dx + dy * dy + dz * dz + softening;
#ifdef __CUDA_ARCH__
            float inverse = rsqrtf(squared);
#else
            float inverse = 1 / sqrtf(squared);
#endif
            float pull = bodies[other].mass * inverse * inverse * inverse;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        body.vx += ax * substep_time;
        body.vy += ay * substep_time;
        body.vz += az * substep_time;
        body.x += body.vx * substep_time;
        body.y += body.vy * substep_time;
        body.z += body.vz * substep_time;
    }
    return body;
}
