// The models of lessons 24 and 25, for decode.py.
#include <torch/extension.h>
#include <pybind11/functional.h>

#include "fast_model.h"
#include "generate.h"
#include "out/matvec.h"
#include "sample.h"
#include "tokenizer.h"

static void greedy(Model& model, Tokens tokens, int64_t most, int64_t chunk,
                   const std::function<void(int64_t)>& emit) {
  model.forget();
  model.end_token = -1;   // always go on to the full count
  auto pick = [](const torch::Tensor& scores) { return sample(scores, 0, 1); };
  generate(model, tokens, {.most = most, .chunk = chunk, .pick = pick, .emit = emit});
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  py::class_<Model>(m, "Model")
      .def("forget", &Model::forget)
      .def("read_all", &Model::read_all)
      .def("greedy", &greedy);
  auto add = [&](const char* name, MakeLinear linear, MakeLayer layer) {
    m.def(name, [=](int64_t room) { return Model("out/smollm", torch::kCPU, room, linear, layer); });
  };
  add("plain", float32_linear, plain_layer);
  add("float32", matvec_linear<float>, fused_layer);
  add("bfloat16", matvec_linear<c10::BFloat16>, fused_layer);
  add("int8", int8_linear, fused_layer);
  m.def("encode", [](const std::string& text) { return Tokenizer("out/smollm").encode(text); });
}
