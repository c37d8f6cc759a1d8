#include <torch/torch.h>

#include "answer.h"

#include "trial.h"

namespace checker {

// Read without the answer's help, so that two mistakes cannot cancel each other.
void holds(const Tensor& got, const Tensor& want) {
  on_device(got);
  same(torch::from_blob(got.data_ptr(), got.sizes(), got.strides(), got.scalar_type()), want);
}

void test() {
  say("given", "x is [[0, 1, 2], [3, 4, 5]]");
  const Tensor x = grid();
  holds(TRY(x.to(mine)), x);
  SAME(x.to(mine).cpu(), x);
  holds(TRY(x.slice(1, 0, 2).to(mine)), x.slice(1, 0, 2));
  holds(TRY(x.to(mine, torch::kInt32)), grid(torch::kInt32));
  holds(TRY(x.t().to(mine)), x.t());
  SAME(x.to(mine).to(torch::kCPU, torch::kInt32), grid(torch::kInt32));
  SAME(torch::zeros({3, 2}).t().copy_(x.to(mine)), x);
  holds(TRY(torch::empty_strided({2, 3}, {1, 2}, mine).copy_(x.to(mine))), x);
  holds(TRY(torch::empty_strided({2, 3}, {3, 1}, mine).copy_(x[1])), x[1].expand({2, 3}));
  SAME(torch::zeros({3, 0}).to(mine).cpu(), torch::zeros({3, 0}));
  SAME(torch::tensor(7.5).to(mine).cpu(), torch::tensor(7.5));
  SAME(x.t().to(mine).cpu(), x.t());
  SAME(torch::zeros({2, 3}).copy_(x[1].to(mine)), x[1].expand({2, 3}));
  const Tensor thirds = grid(torch::kFloat64) / 3;
  holds(TRY(x.to(mine).copy_(thirds[1].to(mine))), thirds[1].to(torch::kFloat32).expand({2, 3}));
  holds(TRY(thirds.to(mine)), thirds);

  say("given", "x is [[0, 1, 2], [3, 4, 5]], y is x.to(mine), and column makes a view");
  auto column = [](const Tensor& t, int64_t i) {
    return at::native::as_strided_tensorimpl(t, {2}, {3}, i);
  };
  const Tensor y = x.to(mine);
  SAME(torch::zeros({2}).copy_(column(y, 1)), column(x, 1));
  TRY(column(y, 1).copy_(column(10 * x, 0)));
  holds(y, torch::tensor({{0.0, 0.0, 2.0}, {3.0, 30.0, 5.0}}));
}

}  // namespace checker

int main() { checker::report(checker::test); }
