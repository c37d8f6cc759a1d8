// TF_InitKernel: AddV2, Softmax, and the two in one, for float32.
#include "parts.h"

namespace {

// The only broadcasting that we do: one shape is the end of the other, and so simply repeats.
const Tensor& longer_of(const Tensor& a, const Tensor& b) {
  auto [in_a, in_b] = std::mismatch(a.shape.rbegin(), a.shape.rend(),
                                    b.shape.rbegin(), b.shape.rend());
  if (in_b == b.shape.rend()) return a;
  if (in_a == a.shape.rend()) return b;
  throw Failure(TF_INVALID_ARGUMENT,
                "TOY cannot broadcast " + spell(a.shape) + " with " + spell(b.shape));
}

int64_t width_of(const Tensor& x) {
  if (x.shape.empty()) throw Failure(TF_INVALID_ARGUMENT, "TOY's softmax needs a dimension");
  return x.shape.back();
}

// Fills each row of `out` with the softmax of `value(i)`, for the slots i of that row.
template <class Value>
void softmax_rows(const Tensor& out, int64_t width, Value value) {
  for (int64_t start = 0; start < out.count; start += width) {
    float* row = out.data + start;
    for (int64_t i = 0; i < width; ++i) row[i] = value(start + i);
    const float top = *std::max_element(row, row + width);
    double sum = 0;
    for (int64_t i = 0; i < width; ++i) sum += row[i] = std::exp(row[i] - top);
    for (int64_t i = 0; i < width; ++i) row[i] /= sum;
  }
}

// [add]
void add(Call& call) {
  Tensor a = call.input(0), b = call.input(1);     // TF_GetInput
  Tensor out = call.output_like(longer_of(a, b));  // TF_AllocateOutput
  launch(call.stream(), "AddV2", [=] {             // TF_GetStream
    for (int64_t i = 0; i < out.count; ++i) out.data[i] = a.data[i % a.count] + b.data[i % b.count];
  });
}
// [/add]

void softmax(Call& call) {
  Tensor x = call.input(0), out = call.output_like(x);
  launch(call.stream(), "Softmax", [=, width = width_of(out)] {
    softmax_rows(out, width, [&](int64_t i) { return x.data[i]; });
  });
}

void add_softmax(Call& call) {
  Tensor a = call.input(0), b = call.input(1), out = call.output_like(longer_of(a, b));
  launch(call.stream(), kFusedOp, [=, width = width_of(out)] {
    softmax_rows(out, width, [&](int64_t i) { return a.data[i % a.count] + b.data[i % b.count]; });
  });
}

void mul(Call& call) {
  Tensor a = call.input(0), b = call.input(1), out = call.output_like(longer_of(a, b));
  launch(call.stream(), "Mul", [=] {
    for (int64_t i = 0; i < out.count; ++i) out.data[i] = a.data[i % a.count] * b.data[i % b.count];
  });
}

void sigmoid(Call& call) {
  Tensor x = call.input(0), out = call.output_like(x);
  launch(call.stream(), "Sigmoid", [=] {
    for (int64_t i = 0; i < out.count; ++i) out.data[i] = 1 / (1 + std::exp(-x.data[i]));
  });
}

}  // namespace

void TF_InitKernel() {
  register_kernel<add>("AddV2");
  register_kernel<softmax>("Softmax");
  register_kernel<add_softmax>(kFusedOp);  // "ToyAddSoftmax"
  if (add_my_kernels) add_my_kernels();
}

void register_mul_and_sigmoid() {
  register_kernel<mul>("Mul");
  register_kernel<sigmoid>("Sigmoid");
}
