#include <torch/torch.h>

#include "answer.h"
#include "on_device.h"

namespace trial {

// Its scores depend only on how many tokens it has read. The lowest is the one to pick.
struct Scripted : Decoder {
  torch::Tensor scores;
  std::vector<torch::Tensor> reads;

  torch::Tensor read(const torch::Tensor& ids) override {
    kit::insist(ids.dim() == 1 && ids.numel() > 0 && ids.scalar_type() == torch::kInt64,
                "read needs one or more int64 ids in a row. It got ", ids.dtype(), " with sizes ",
                ids.sizes(), ".");
    kit::insist(ids.device() == device, "read got ids on ", ids.device(), ", not on ", device, ".");
    length += ids.size(0);
    kit::insist(length <= context, "The model was given ", length, " tokens, and its context is ",
                context, ".");
    reads.push_back(ids.clone());
    return scores[length].clone();
  }
};

}  // namespace trial

// After the scores come the end token, `most`, `chunk`, and the user's messages.
int main(int, char** argv) {
  trial::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    trial::Scripted model;
    model.scores = given[0].toTensor();
    model.device = trial::device;
    model.context = model.scores.size(0) - 1;
    model.vocabulary = model.scores.size(1);
    model.end_token = given[1].toInt();
    Tokens tokens, emitted, read_by_then;
    const Settings settings = {
        .most = given[2].toInt(),
        .chunk = given[3].toInt(),
        .pick = [](const torch::Tensor& scores) { return scores.argmin(0, /*keepdim=*/true); },
        .emit = [&](int64_t id) { emitted.push_back(id), read_by_then.push_back(model.length); }};
    std::string timeline;
    for (size_t i = 4; i < given.size(); ++i) {
      if (given[i].isNone()) tokens.resize(model.length);   // leaves nothing to read
      else for (const auto& id : given[i].toTupleRef().elements()) tokens.push_back(id.toInt());
      const Tokens before = tokens;
      const int64_t length = model.length;
      try {
        timeline = trial::timeline_of([&] { ::generate(model, tokens, settings); });
      } catch (const c10::ValueError&) {
        kit::insist(tokens == before && model.length == length,
                    "It changed `tokens`, or called read, before it rejected its input.");
        throw;
      }
    }
    kit::Values reads;
    for (const auto& ids : model.reads) reads.push_back(ids.cpu());
    return kit::tuple_of({torch::tensor(tokens), kit::tuple_of(reads), torch::tensor(emitted),
                          torch::tensor(read_by_then), timeline});
  });
}
