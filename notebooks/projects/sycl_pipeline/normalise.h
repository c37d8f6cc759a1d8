#pragma once

#include <cstdint>
#include <sycl/sycl.hpp>

// Turns `pixels` interleaved RGB bytes into three planes of normalised floats, on the device.
void normalise(sycl::queue& queue, const uint8_t* frame, float* planes, size_t pixels);
