#include <torch/torch.h>

#include "answer.h"

#include "trial.h"

namespace checker {

void test() {
  const auto int16 = torch::device(mine).dtype(torch::kInt16);
  const auto channels_last = torch::MemoryFormat::ChannelsLast;
  laid_out(TRY(torch::empty({2, 3}, mine)), torch::empty({2, 3}));
  laid_out(TRY(torch::empty({2, 3}, int16)), torch::empty({2, 3}, torch::kInt16));
  laid_out(TRY(torch::empty({}, mine)), torch::empty({}));
  laid_out(TRY(torch::empty({3, 0}, mine)), torch::empty({3, 0}));
  laid_out(TRY(torch::empty({1, 3, 4, 5}, mine, channels_last)),
           torch::empty({1, 3, 4, 5}, torch::kCPU, channels_last));
  const auto in_3d = torch::MemoryFormat::ChannelsLast3d;
  laid_out(TRY(torch::empty({1, 3, 2, 4, 5}, mine, in_3d)),
           torch::empty({1, 3, 2, 4, 5}, torch::kCPU, in_3d));
  torch::set_default_dtype(caffe2::TypeMeta::Make<double>());
  say("given", "the default dtype is float64");
  laid_out(TRY(torch::empty({2}, mine)), torch::empty({2}));
}

}  // namespace checker

int main() { checker::report(checker::test); }
