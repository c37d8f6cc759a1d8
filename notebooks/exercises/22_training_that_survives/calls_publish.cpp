// calls_publish FOLDER DEVICE: gives the model's tensors and mode, from before the call and after.
#include <torch/torch.h>

#include "kit/calls.h"
#include "kit/devices.h"

#include "answer.h"

namespace checker {

c10::IValue copies_of(const torch::nn::Module& model) {
  kit::Values copies;
  for (const auto& group : {model.named_parameters(), model.named_buffers()}) {
    for (const auto& item : group) {
      copies.push_back(std::make_tuple(item.key(), item.value().detach().cpu().clone()));
    }
  }
  return kit::tuple_of(copies);
}

std::string mode_of(const torch::nn::Module& model) {
  const auto weight = model.parameters()[0];
  return c10::str(model.is_training() ? "training" : "in eval mode", ", on ", weight.device(),
                  weight.requires_grad() ? "" : ", frozen");
}

}  // namespace checker

int main(int, char** argv) {
  kit::serve(argv[1], [&](const kit::Values& call) {
    namespace nn = torch::nn;
    torch::manual_seed(0);
    nn::Sequential model(nn::Linear(2, 4), nn::BatchNorm1d(4), nn::Linear(4, 3));
    model->forward(torch::randn({8, 2}));
    model->named_buffers()["1.num_batches_tracked"].fill_(1001);   // which bfloat16 cannot hold
    model->to(kit::open_device(argv[2]));
    const auto before = checker::copies_of(*model);
    const auto mode = checker::mode_of(*model);
    ::publish(*model, call[0].toStringRef());
    return kit::tuple_of({before, checker::copies_of(*model), mode, checker::mode_of(*model)});
  });
}
