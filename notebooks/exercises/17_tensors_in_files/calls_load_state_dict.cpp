// calls_load_state_dict FOLDER DEVICE: gives what the call threw, and what it left in the module.
#include <torch/torch.h>

#include "kit/calls.h"

#include "answer.h"

namespace checker {

struct Trial : torch::nn::Module {
  explicit Trial(bool with_buffers) {
    register_module("first", torch::nn::Linear(3, 2));
    if (with_buffers) register_module("norm", torch::nn::BatchNorm1d(2));
    register_module("last", torch::nn::Linear(2, 1))->bias.set_requires_grad(false);
  }

  void for_each_tensor(const std::function<void(const std::string&, const torch::Tensor&)>& visit) {
    for (const auto& group : {named_parameters(), named_buffers()}) {
      for (const auto& item : group) visit(item.key(), item.value());
    }
  }
};

std::string identity_of(const torch::Tensor& t) {
  return c10::str(t.data_ptr(), t.options(), t.requires_grad(), t.is_leaf());
}

c10::IValue after_loading(const c10::IValue& given, bool with_buffers, const char* device) {
  std::map<std::string, torch::Tensor> state;
  for (const auto& entry : given.toGenericDict()) {
    state[entry.key().toStringRef()] = entry.value().toTensor();
  }
  Trial trial(with_buffers);
  std::map<std::string, std::string> before;
  trial.for_each_tensor([&](const std::string& name, const torch::Tensor& t) {
    t.set_data(torch::full_like(t, -1, t.options().device(device)));
    before[name] = identity_of(t);
  });

  std::string thrown;
  try {
    ::load_state_dict(trial, state);
  } catch (const c10::Error& error) {
    thrown = std::string("It threw: ") + error.what_without_backtrace();
  } catch (const std::exception& error) {
    thrown = std::string("It threw: ") + error.what();
  }
  kit::Values seen = {thrown, torch::GradMode::is_enabled()};
  trial.for_each_tensor([&](const std::string& name, const torch::Tensor& t) {
    seen.push_back(std::make_tuple(name, t.detach().cpu().clone(), identity_of(t) == before[name]));
  });
  return kit::tuple_of(seen);
}

}  // namespace checker

int main(int, char** argv) {
  kit::serve(argv[1], [&](const kit::Values& call) {
    return checker::after_loading(call[0], call[1].toBool(), argv[2]);
  });
}
