// What the test programs share. Each says which expression it is trying, in case that crashes.
#pragma once

#include <torch/torch.h>

#include "kit/report.h"

#define TRY(...) (kit::say("trying", #__VA_ARGS__), __VA_ARGS__)
#define SAME(call, want) same(TRY(call), want)

namespace checker {

using kit::insist, kit::say, torch::Tensor;

const torch::Device mine(torch::kPrivateUse1, 0);

Tensor grid(torch::Dtype dtype = torch::kFloat32) { return torch::arange(6, dtype).view({2, 3}); }

std::string values(const Tensor& t) {
  const Tensor flat = t.to(torch::kFloat64).contiguous();
  return c10::str(c10::ArrayRef<double>(flat.data_ptr<double>(), flat.numel()));
}

void same_kind(const Tensor& got, const Tensor& want) {
  insist(got.defined(), "gave an undefined tensor.");
  insist(got.dtype() == want.dtype(), "gave the dtype ", got.dtype(), ", not ", want.dtype(), ".");
  insist(got.sizes() == want.sizes(), "gave the sizes ", got.sizes(), ", not ", want.sizes(), ".");
}

void on_device(const Tensor& t) {
  insist(t.device() == mine, "gave a tensor on ", t.device(), ", not on ", mine, ".");
  insist(t.key_set().has(c10::DispatchKey::PrivateUse1),
         "gave a tensor without the dispatch key PrivateUse1, so your kernels would not get it.");
}

void laid_out(const Tensor& got, const Tensor& want) {
  same_kind(got, want);
  on_device(got);
  insist(got.strides() == want.strides(),
         "gave the strides ", got.strides(), ", not ", want.strides(), ".");
}

void same(const Tensor& got, const Tensor& want) {
  same_kind(got, want);
  insist(got.equal(want), "gave the values ", values(got), ", not ", values(want), ".");
}

void report(const std::function<void()>& test) {
  auto first_line = [](const std::string& text) { return text.substr(0, text.find('\n')); };
  try {
    test();
    say("passed");
  } catch (const c10::Error& error) {
    say("error", first_line(error.what_without_backtrace()));
  } catch (const std::exception& error) {
    say("error", first_line(error.what()));
  }
}

}  // namespace checker
