// The check of SYCL 02's build. It is included after the answer's `Pipeline`.
#pragma once

#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <fstream>

#include "frame.h"
#include "testing.h"
#include "trial.h"

namespace trial {

using torch::Tensor;
using Function = std::function<Tensor(Tensor)>;

constexpr int64_t kMargin = 16;  // floats after the scores, which must stay as they are
constexpr float kUnwritten = -999;

// A frame as height x pitch bytes.
struct Shot {
  Tensor rows;
  int64_t width;

  static Shot random(int64_t height, int64_t width, int64_t padding = 0) {
    return {torch::randint(250, {height, 3 * width + padding}, torch::kUInt8), width};
  }

  // What the model should be given.
  Tensor input(int64_t side, bool reordered = true) const {
    auto pixels = rows.slice(1, 0, 3 * width).reshape({-1, width, 3}) / 255.0;
    pixels = pixels.narrow(0, (rows.size(0) - side) / 2, side).narrow(1, (width - side) / 2, side);
    if (reordered) pixels = pixels.flip(2);
    auto mean = torch::tensor({0.485f, 0.456f, 0.406f});
    auto deviation = torch::tensor({0.229f, 0.224f, 0.225f});
    return ((pixels - mean) / deviation).unsqueeze(0).contiguous().permute({0, 3, 1, 2});
  }
};

// What the model was given, and what became of its output.
struct Seen {
  int calls = 0;
  bool had_gradients = false, in_device_memory = false, channels_last = false;
  bool output_freed_too_soon = false, copied_to_the_host = false;
  Tensor input, scores, margin;
};

inline bool is_on_the_device(const void* pointer) {
  const ledger::Block* block = ledger::block_of(pointer);
  return block && block->kind == sycl::usm::alloc::device;
}

class Bench {
 public:
  Seen seen;

  // Ends the last pipeline. The next frame makes a new one, with these arguments.
  void restart(int64_t side, torch::Device told = xpu_or_cpu()) {
    pipeline_.reset();
    ledger::blocks.clear();
    side_ = side;
    told_ = told;
  }

  void require_no_leak() {
    pipeline_.reset();
    require_all_freed();
  }

  void run(const Shot& shot, const Function& model, int64_t classes, Conditions conditions = {},
           const std::string& note = "") {
    const Tensor rows = shot.rows.clone();
    const Frame frame{rows.data_ptr<uint8_t>(), rows.size(0), shot.width, rows.size(1)};
    const Tensor all = torch::full({classes + kMargin}, kUnwritten);
    kit::say("case", "side is ", side_, ", and the ", pipeline_ ? "next" : "first", " frame is ",
             frame.height, " x ", frame.width, ", with a pitch of ", frame.pitch, note);
    float* scores = static_cast<float*>(ledger::really_allocate(
        {0, all.nbytes(), queue_.get_device(), queue_.get_context(), sycl::usm::alloc::device}));
    queue_.submit([&](sycl::handler& h) { h.memcpy(scores, all.data_ptr(), all.nbytes()); }).wait();
    call = {conditions};
    seen = {};
    model_ = model;
    watch(rows.data_ptr(), rows.nbytes());
    const Function spy = [this](Tensor input) { return watched(model_(noted(input))); };
    attempt(queue_, [&] {
      if (!pipeline_) pipeline_.reset(new Pipeline(queue_, told_, spy, side_));
      pipeline_->classify(frame, scores, classes);
    });
    require(torch::GradMode::is_enabled(), "It left gradients off. Use a guard.");

    queue_.submit([&](sycl::handler& h) { h.memcpy(all.data_ptr(), scores, all.nbytes()); }).wait();
    seen.scores = all.slice(0, 0, classes), seen.margin = all.slice(0, classes);
    seen.copied_to_the_host = std::ranges::any_of(call.copies, [&](const Copy& copy) {
      return uintptr_t(copy.to) - uintptr_t(scores) >= all.nbytes() && !is_on_the_device(copy.to);
    });
  }

  void require_input(const Shot& shot) const {
    if (seen.calls != 1) require_no_exception();
    require(seen.calls == 1, "It called the model ", seen.calls, " times, and not once.");
    const Tensor want = shot.input(side_);
    require(seen.input.sizes() == want.sizes() && seen.input.dtype() == want.dtype(),
            "The model's input is ", seen.input.dtype(), " with sizes ", seen.input.sizes(),
            "; it should be float with sizes ", want.sizes(), ".");
    require(close(seen.input, want) || !close(seen.input, shot.input(side_, /*reordered=*/false)),
            "Red and blue have changed places. The frame has blue first, and the model wants red.");
    require_close(seen.input, want, "the model's input");
    require(seen.channels_last, "The input's values are right, but it is not channels-last.");
    require(!seen.had_gradients, "The model ran with gradients on. Use c10::InferenceMode.");
  }

  void require_scores(const Tensor& want) const {
    require_no_exception();
    require(!seen.output_freed_too_soon, "The model's output was freed while a copy was queued.");
    require_patience();
    require_close(seen.scores, want.cpu().flatten(), "scores");
    require_margin();
  }

  void require_margin() const {
    require(seen.margin.eq(kUnwritten).all().item<bool>(), "It wrote past the end of scores.");
  }

 private:
  static Tensor agree(const Tensor& got, const Tensor& want) { return (got - want).abs() <= 1e-3; }
  static bool close(const Tensor& a, const Tensor& b) { return agree(a, b).all().item<bool>(); }

  static void require_close(const Tensor& got, const Tensor& want, const char* name) {
    if (close(got, want)) return;
    const Tensor at = (~agree(got, want)).nonzero()[0].contiguous();
    const int64_t slot = (~agree(got, want)).flatten().nonzero()[0].item<int64_t>();
    const float value = got.flatten()[slot].item<float>();
    throw Mistake{joined("At ", c10::IntArrayRef(at.data_ptr<int64_t>(), at.numel()), ", ", name,
                         " has ", value != value ? "NaN" : joined(value), "; it should be ",
                         want.flatten()[slot].item<float>(), ".")};
  }

  Tensor noted(const Tensor& input) {
    if (!call.conditions.late) queue_.wait();
    ++seen.calls;
    seen.had_gradients = torch::GradMode::is_enabled();
    seen.channels_last = input.is_contiguous(torch::MemoryFormat::ChannelsLast);
    seen.in_device_memory = is_on_the_device(input.storage().data());
    require(input.device().type() == told_.type(), "The model's input is on ", input.device(),
            ", but `device` is ", told_, ". Tell from_blob the device.");
    if (!input.is_meta()) seen.input = input.cpu().clone();
    return input;
  }

  // On an XPU, torch reuses freed memory only in the queue's order, so there it may go early.
  Tensor watched(const Tensor& output) {
    if (!output.is_cpu()) return output;
    auto release = [this, output](void*) {
      for (const Copy& copy : call.copies) {
        seen.output_freed_too_soon |= copy.from == output.data_ptr() && !copy.is_done();
      }
      queue_.wait();
    };
    return torch::from_blob(output.data_ptr(), output.sizes(), output.strides(), release,
                            output.options());
  }

  sycl::queue queue_ = queue_for(xpu_or_cpu());
  torch::Device told_ = xpu_or_cpu();
  int64_t side_ = 0;
  Function model_;
  std::unique_ptr<Pipeline> pipeline_;
};

inline Function always(const Tensor& output) {
  return [on_device = output.to(xpu_or_cpu())](Tensor) { return on_device; };
}

inline void save(const Tensor& tensor, const std::string& path) {
  const Tensor floats = tensor.to(torch::kFloat).contiguous();
  std::ofstream(path).write(static_cast<const char*>(floats.data_ptr()), floats.nbytes());
}

// The arguments are a package, and a folder that has a 275 x 235 frame as frame.u8. The folder
// gets input.f32 and scores.f32, for the picture.
[[noreturn]] inline void run(char** arguments) {
  torch::manual_seed(0);
  const c10::DeviceGuard on_device(xpu_or_cpu());  // the package runs on its stream
  Bench bench;
  install();
  const Shot plain = Shot::random(4, 4), large = Shot::random(9, 7, 11);
  const Tensor six = torch::arange(1.25, 7.0).view({2, 3});

  auto sends = [&](const Shot& shot, const std::string& note = "") {
    bench.run(shot, always(six), 6, {}, note);
    bench.require_input(shot);
  };
  auto require_an_exception = [&] {
    require(call.thrown.has_value(), "It should have thrown an exception.");
    if (call.thrown->starts_with("Dimension ")) require_no_exception();  // a slip, not a check
  };
  auto input = [&] {
    for (int64_t side : {1, 2, 4}) {
      bench.restart(side);
      sends(Shot::random(side, side));
    }
  };
  auto any_frame = [&] {
    bench.restart(2);
    for (const Shot& shot : {Shot::random(2, 2, 1), Shot::random(2, 7), Shot::random(8, 2), large,
                             Shot::random(3, 12)}) {
      sends(shot);
    }
    for (const Shot& shot : {Shot::random(1, 5), Shot::random(5, 1)}) {
      bench.run(shot, always(six), 6);
      require_an_exception();
    }
  };
  auto scores = [&] {
    bench.restart(4);
    bench.run(plain, always(six), 6);
    bench.require_scores(six);
    bench.run(plain, always(six.t()), 6, {}, ". The model's output is transposed");
    bench.require_scores(six.t());
    std::vector<std::pair<Tensor, int>> unfit{{six, 4}, {six, 8}, {six, 3}};
    for (auto type : {torch::kHalf, torch::kInt}) unfit.emplace_back(six.to(type), 6);
    for (const auto& [output, classes] : unfit) {
      bench.run(plain, always(output), classes, {},
                joined(". The model gives 6 ", output.scalar_type(), "s; classes is ", classes));
      bench.require_margin();
      require_an_exception();
    }
  };
  auto no_copy = [&] {
    bench.restart(4);
    sends(plain);
    require(bench.seen.in_device_memory,
            "The model's input is not in a block from malloc_device. Is it a copy?");
    require(ledger::device_bytes() >= plain.rows.nbytes() + plain.input(4).nbytes(),
            "It took too little from malloc_device to hold both the bytes and the floats.");
    require(!bench.seen.copied_to_the_host, "It copies to memory that is not from malloc_device.");
    // The CPU is from_blob's default, so this names a device that the memory is not on.
    bench.restart(4, torch::kMeta);
    bench.run(plain, always(six), 6, {}, ". The check named a false device");
    require(!bench.seen.calls || bench.seen.in_device_memory, "It moves the input with `to`.");
  };
  auto kept = [&] {
    bench.restart(4);
    sends(plain);
    sends(large);
    for (const Shot& shot : {Shot::random(9, 7, 11), plain, Shot::random(4, 20), large}) {
      sends(shot);
      require(!call.allocations, "It allocated again, although an earlier frame was as large.");
    }
  };
  auto busy_queue = [&] {
    bench.restart(4);
    sends(large);
    for (size_t late : {0, 1}) {
      const Shot shot = Shot::random(9, 7, 11);
      bench.run(shot, always(six), 6, {.late = late},
                late ? ". The copy of the scores is late" : ". The copy of the frame is late");
      bench.require_input(shot);
      bench.require_scores(six);
    }
  };
  auto no_leak = [&] {
    bench.restart(4);
    auto failing = [](Tensor) -> Tensor { throw std::runtime_error("the model failed"); };
    bench.run(plain, failing, 6, {}, ". The model throws an exception");
    require(call.thrown.value_or("").find("the model failed") != std::string::npos,
            "The model's exception did not reach the caller.");
    sends(plain, ". It comes after the model had thrown an exception");
    bench.run(large, always(six), 6, {.refused = 0}, ". An allocation gives a null pointer");
    sends(large, ". It comes after an allocation had failed");
    bench.require_no_leak();
    size_t refused = 0;
    do {
      bench.restart(4);
      bench.run(plain, always(six), 6, {.refused = refused},
                joined(". Allocation number ", refused + 1, " gives a null pointer"));
      if (!call.thrown) bench.require_scores(six);
      bench.require_no_leak();
    } while (call.was_refused && ++refused < 8);
  };

  const std::string folder = arguments[2];
  const Tensor bytes = torch::from_file(folder + "/frame.u8", false, 275 * 768, torch::kUInt8);
  const Shot portrait{bytes.view({275, 768}), 235};
  bool is_drawn = false;
  std::optional<torch::inductor::AOTIModelPackageLoader> loader;
  const Function resnet = [&](Tensor input) {
    // The package would read past the end of any other input.
    require(input.sizes() == c10::IntArrayRef{1, 3, 224, 224} && input.dtype() == torch::kFloat &&
            input.is_non_overlapping_and_dense(), "The package cannot take this input.");
    if (!loader) loader.emplace(arguments[1], "model", false, 1, xpu_or_cpu().index());
    return loader->run({input})[0];
  };
  auto draw = [&] {
    is_drawn = true;
    bench.restart(224);
    bench.run(portrait, resnet, 1000, {}, ". The model is ResNet-50");
    if (bench.seen.calls) save(bench.seen.input, folder + "/input.f32");
    save(bench.seen.scores, folder + "/scores.f32");
  };
  auto real_model = [&] {
    draw();
    bench.require_input(portrait);
    c10::InferenceMode guard;
    bench.require_scores(resnet(portrait.input(224).to(xpu_or_cpu())));
  };
  try_stages({{"input", input},
              {"any frame", any_frame},
              {"scores", scores},
              {"no copy", no_copy},
              {"kept", kept},
              {"busy queue", busy_queue},
              {"no leak", no_leak},
              {"real model", real_model}});
  if (!is_drawn) try_stages({{"picture", draw}});
  loader.reset();  // which removes the folder that it unpacked
  _exit(0);  // the runtime must not tidy up the forbidden pages
}

}  // namespace trial
