#include "normalise.h"

// [kernel]
void normalise(sycl::queue& queue, const uint8_t* frame, float* planes, size_t pixels) {
  queue.parallel_for(pixels, [=](sycl::id<1> pixel) {
    // The f matters: a double would not run on an Arc A-series GPU.
    const float mean[] = {0.485f, 0.456f, 0.406f}, deviation[] = {0.229f, 0.224f, 0.225f};
    for (size_t colour = 0; colour < 3; ++colour) {
      float level = frame[pixel[0] * 3 + colour] / 255.0f;
      planes[colour * pixels + pixel[0]] = (level - mean[colour]) / deviation[colour];
    }
  });
}
// [/kernel]
