#pragma once

#include <torch/script.h>

#include <iostream>
#include <vector>

#include "device_array.h"
#include "normalise.h"
#include "torch_queue.h"

// Scores one frame of height x width x 3 bytes, with a model that is already on `device`.
inline std::vector<float> classify(torch::jit::Module& model, torch::Device device,
                                   const uint8_t* frame, int64_t height, int64_t width) {
  c10::InferenceMode guard;
  sycl::queue queue = queue_for(device);

  auto bytes = device_array<uint8_t>(3 * height * width, queue);
  auto planes = device_array<float>(3 * height * width, queue);
  queue.memcpy(bytes.get(), frame, 3 * height * width);                         // 1
  normalise(queue, bytes.get(), planes.get(), height * width);                  // 2
  before_torch_reads(queue, device);

  auto input = torch::from_blob(planes.get(), {1, 3, height, width}, device);   // 3
  auto output = model.forward({input}).toTensor().contiguous();                 // 4

  auto kept = device_array<float>(output.numel(), queue);
  queue.memcpy(kept.get(), output.data_ptr<float>(), output.nbytes());          // 5
  std::vector<float> scores(output.numel());
  queue.memcpy(scores.data(), kept.get(), output.nbytes()).wait_and_throw();    // 6

  std::cout << std::boolalpha << "The model's input is the USM buffer: "
            << (input.data_ptr() == planes.get()) << "\n";
  return scores;
}
