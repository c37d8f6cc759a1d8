#include <torch/torch.h>

#include "answer.h"

#include "trial.h"

namespace checker {

#define VIEW(call) \
  view_of(x, TRY(call), [](const Tensor& x) { return call; }(host))

void view_of(const Tensor& x, const Tensor& got, const Tensor& want) {
  insist(got.is_alias_of(x), "gave a copy, not a view.");
  laid_out(got, want);
  insist(got.storage_offset() == want.storage_offset(),
         "gave the offset ", got.storage_offset(), ", not ", want.storage_offset(), ".");
}

void test() {
  say("given", "x has the sizes [4, 6]");
  const Tensor host = torch::arange(24.0).view({4, 6}), x = host.to(mine);
  VIEW(x.t());
  VIEW(x[1]);
  VIEW(x.view({2, -1}));
  VIEW(x[1].view({2, 3}));
  VIEW(x.t().reshape({6, 2, 2}));
  VIEW(x.slice(1, 2, 6).reshape({4, 2, 2}));
  VIEW(x.unfold(1, 3, 2));
  VIEW(x[2].unfold(-1, 2, 1));
  try {
    TRY(x.t().view({24}));
  } catch (const c10::Error&) {
    return;
  }
  insist(false, "should raise an error, because no strides describe that view.");
}

}  // namespace checker

int main() { checker::report(checker::test); }
