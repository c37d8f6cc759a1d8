#include <torch/torch.h>

#include "answer.h"

#include "trial.h"

namespace checker {

int calls_of(const std::string& name) {
  int count = 0;
  for (const auto& call : driver::history) count += call.name == name;
  return count;
}

void from_driver(const Tensor& t) {
  on_device(t);
  insist(t.numel() == 0 || driver::find(t.data_ptr(), t.nbytes()),
         "gave a tensor whose memory is not a large enough block from driver::allocate.");
}

// Read without the answer's help, so that two mistakes cannot cancel each other.
void holds(const Tensor& got, const Tensor& want) {
  from_driver(got);
  const Tensor host = torch::empty_strided(got.sizes(), got.strides(), got.scalar_type());
  driver::download(host.data_ptr(), got.data_ptr(), got.nbytes());
  same(host, want);
}

void memory() {
  const auto int16 = torch::device(mine).dtype(torch::kInt16);
  from_driver(TRY(torch::empty_strided({2, 3}, {3, 1}, mine)));
  laid_out(TRY(torch::empty_strided({2, 3}, {3, 1}, mine)), grid());
  laid_out(TRY(torch::empty_strided({3, 2}, {1, 3}, int16)), grid(torch::kInt16).t());
  from_driver(TRY(torch::empty_strided({3}, {1}, int16.dtype(torch::kFloat64))));
  laid_out(TRY(torch::empty_strided({}, {}, mine)), torch::empty({}));
}

void copies(const Tensor& x) {
  holds(TRY(x.to(mine)), x);
  SAME(x.to(mine).cpu(), x);
  SAME(x[1].to(mine).cpu(), x[1]);
  SAME(x.to(torch::kInt64).to(mine).cpu(), grid(torch::kInt64));
  SAME(x.to(torch::kUInt8).to(mine).cpu(), grid(torch::kUInt8));
  SAME((x.to(torch::kFloat64) / 3).to(mine).cpu(), grid(torch::kFloat64) / 3);
  SAME((x > 2).to(mine).cpu(), x > 2);
  SAME(torch::tensor(7.5).to(mine).cpu(), torch::tensor(7.5));
  SAME(torch::zeros({3, 0}).to(mine).cpu(), torch::zeros({3, 0}));
}

void additions(const Tensor& x) {
  const Tensor y = TRY(x.to(mine));
  driver::history.clear();
  const Tensor sum = TRY(y + 1);
  const int copies = calls_of("upload") + calls_of("download");
  insist(copies == 0, "made ", copies, " copies between the host and the card. It needs none.");
  insist(calls_of("add") > 0, "did not call driver::add.");
  holds(sum, x + 1);
  insist(y.cpu().equal(x), "changed y. It should return a new tensor.");
  SAME((y + 2.5).cpu(), x + 2.5);
  SAME((y + torch::tensor(3)).cpu(), x + 3);
  SAME((torch::tensor(7.5).to(mine) + 1).cpu(), torch::tensor(8.5));
  SAME((torch::zeros({3, 0}).to(mine) + 1).cpu(), torch::zeros({3, 0}));
  const int alpha = 10;
  say("given", "y is [[0, 1, 2], [3, 4, 5]] on the card, and alpha is 10");
  SAME(y.add(2, alpha).cpu(), x + 20);
  SAME(y.add(torch::tensor(0.5), -0.25).cpu(), x - 0.125);
}

void layouts(const Tensor& x) {
  holds(TRY(x.slice(1, 0, 2).to(mine)), x.slice(1, 0, 2));
  holds(TRY(x.t().to(mine)), x.t());
  SAME(x.t().to(mine).cpu(), x.t());
  SAME((x.t().to(mine) + 1).cpu(), x.t() + 1);
  SAME((x[1].expand({2, 3}).to(mine) + 1).cpu(), x[1].expand({2, 3}) + 1);
  holds(TRY(x.to(mine, torch::kInt32)), grid(torch::kInt32));
  SAME(x.to(mine).to(torch::kCPU, torch::kFloat64), grid(torch::kFloat64));
  SAME(torch::zeros({3, 2}).t().copy_(x.to(mine)), x);
  SAME(torch::zeros({2, 3}).copy_(x.t().contiguous().t().to(mine)), x);
  SAME(torch::zeros({2, 3}).copy_(x[1].to(mine)), x[1].expand({2, 3}));
  holds(TRY(x.t().to(mine).copy_(torch::arange(6.0).view({3, 2}))), x.view({3, 2}));
  holds(TRY(x.to(mine).copy_(x[1])), x[1].expand({2, 3}));
}

#define REFUSED(call, why) refused([&] { TRY(call); }, why)

void refused(const std::function<void()>& call, const char* why) {
  try {
    call();
  } catch (const std::exception& error) {
    const std::string said = error.what();
    for (const char* slip : {"Could not run", "INTERNAL ASSERT", "Dimension "}) {
      if (said.substr(0, said.find('\n')).find(slip) != said.npos) throw;
    }
    if (said.starts_with("driver::")) throw;
    return;
  }
  insist(false, "should raise an error, because ", why, ".");
}

void refusals(const Tensor& x) {
  const Tensor y = x.to(mine);
  REFUSED(x.to(mine, torch::kInt32) + 1, "the card adds only float32");
  REFUSED(x.to(mine, torch::kFloat64) + 1, "the card adds only float32");
  REFUSED(x.to(mine, torch::kFloat16) + 1, "the card adds only float32");
  REFUSED(y + x, "the card can add only one number to a tensor");
  REFUSED(y + torch::ones({1}), "that tensor has one dimension, and a number has none");
  REFUSED(y + y, "the card can add only one number to a tensor");
  REFUSED(y + torch::ones({1, 1, 1}), "that tensor has three dimensions, and a number has none");
}

void test(const std::string& stage) {
  const Tensor x = grid();
  if (stage != "memory") say("given", "x is [[0, 1, 2], [3, 4, 5]], and y is x.to(mine)");
  if (stage == "memory") memory();
  if (stage == "copies") copies(x);
  if (stage == "additions") additions(x);
  if (stage == "layouts") layouts(x);
  if (stage == "refusals") refusals(x);
  if (stage == "picture") {
    const Tensor result = (x.to(mine) + 1).cpu();
    say("result", values(x), " + 1 = ", values(result));
    std::string history;
    for (const auto& call : driver::history) {
      history += kit::joined(call.name, ":", call.bytes, " ");
    }
    say("history", history);
    return;
  }
  insist(driver::blocks.empty(),
         "worked, but the tensors are gone now, and their memory was not given to "
         "driver::release.");
}

}  // namespace checker

int main(int, char** argv) {
  checker::report([&] { checker::test(argv[1]); });
}
