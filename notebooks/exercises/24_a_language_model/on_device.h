// What the test programs share. Each call's first argument names the device that it runs on.
#pragma once

#include "kit/calls.h"
#include "kit/devices.h"
#include "kit/report.h"

namespace trial {

inline torch::Device device = torch::kCPU;

// What the host and sim's streams did during `work`, in the lines that Timeline is made from.
inline std::string timeline_of(const std::function<void()>& work) {
  if (device.is_cpu()) return work(), "";
  reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "sim_start_timeline"))();
  work();
  return reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "sim_end_timeline"))();
}

// A part's result, which must come with no wait for the device and no change to its inputs.
inline torch::Tensor watch(const std::vector<torch::Tensor>& inputs,
                           const std::function<torch::Tensor()>& part) {
  std::vector<torch::Tensor> before;
  for (const auto& input : inputs) before.push_back(input.clone());
  torch::Tensor result;
  const std::string timeline = timeline_of([&] { result = part(); });
  kit::insist(result.defined(), "The result is an undefined tensor.");
  kit::insist(result.device() == device, "The result is on ", result.device(), ", not ", device, ".");
  kit::insist(timeline.find("\twait\t") == std::string::npos,
              "The host waited for the device. It does so in item(), and in a copy to or from the "
              "device, so make each tensor there.");
  for (size_t i = 0; i < inputs.size(); ++i) {
    kit::insist(inputs[i].equal(before[i]), "It changed a tensor that it was given.");
  }
  return result;
}

// `call` gets the other arguments, with each tensor on the device.
inline void serve(const std::string& folder,
                  const std::function<c10::IValue(const kit::Values&)>& call) {
  kit::serve(folder, [&](const kit::Values& given) {
    device = kit::open_device(given[0].toStringRef());
    kit::Values moved;
    for (size_t i = 1; i < given.size(); ++i) {
      moved.push_back(given[i].isTensor() ? given[i].toTensor().to(device) : given[i]);
    }
    return call(moved);
  });
}

}  // namespace trial
