// calls_encoder FOLDER MODE DEVICE BATCH_SIZE
#include <torch/torch.h>

#include "stand_in.h"

#include "answer.h"

#include <ATen/record_function.h>

#include <future>
#include <set>

#include "kit/devices.h"
#include "kit/threads.h"
#include "texts.h"

namespace watched {

using kit::loads;

int64_t batch_size;

struct Trial {
  Log log;
  std::ostream stream{&log};
  Encoder encoder{std::string("the.pt2"), device, batch_size, int64_t{6}, stream};
};

c10::IValue alone(Texts texts, Texts earlier) {
  loads = 0;
  Trial trial;
  trial.encoder.encode(earlier);
  trial.log.text.clear();
  sizes.clear();
  torch::Tensor result = trial.encoder.encode(texts);
  insist(result.defined() && result.is_cpu(), "The result should be a tensor on the CPU.");
  insist(torch::GradMode::is_enabled(), "It left gradients off. Use a guard.");
  insist(loads == 1, "One Encoder loaded the package ", loads.load(), " times. Load it once.");
  return c10::ivalue::Tuple::create(result, trial.log.text);
}

std::multiset<std::string> lines_of(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

// For each step of the first call (an operator, a run, or a write to the log): stop it there, let
// the second call go until it ends or has to wait, and go on. Nothing is left to chance.
c10::IValue interrupted(Texts first, Texts second) {
  Trial one, another;
  torch::Tensor wanted[] = {one.encoder.encode(first), another.encoder.encode(second)};
  at::addThreadLocalCallback(at::RecordFunctionCallback([](const at::RecordFunction&) {
    step();
    return std::unique_ptr<at::ObserverContext>();
  }));
  for (int64_t stop = 0;; ++stop) {
    Trial trial;
    std::future<torch::Tensor> other;
    int64_t steps = 0;
    at_each_step = [&] {
      if (steps++ != stop) return;
      other = std::async(std::launch::async, [&] { return trial.encoder.encode(second); });
      kit::comes_true([&] {
        return other.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      }, 10);
    };
    struct Reset {
      ~Reset() { at_each_step = nullptr; }
    } reset;
    torch::Tensor mine = trial.encoder.encode(first);
    if (!other.valid()) return stop;
    torch::Tensor theirs = other.get();
    insist(mine.equal(wanted[0]) && theirs.equal(wanted[1]),
           "A call got other embeddings than it gets alone. Do both write to one member?");
    insist(!trial.log.overlapped,
           "Both were writing to the log. They must hold the same mutex while they write.");
    insist(lines_of(trial.log.text) == lines_of(one.log.text + another.log.text),
           "The log does not have each batch's line, whole. Hold the mutex for a whole line.");
  }
}

c10::IValue side_by_side(std::vector<Texts> calls) {
  Trial trial;
  insist(runners == 6, "It was asked for 6 runners, but its loader has ", runners.load(), ".");
  std::atomic<size_t> inside = 0;
  std::promise<void> release;
  in_the_package = [&, released = release.get_future().share()] { ++inside, released.wait(); };
  std::vector<std::future<void>> tasks;
  for (auto& texts : calls)
    tasks.push_back(std::async(std::launch::async, [&] { trial.encoder.encode(texts); }));
  const bool met = kit::comes_true([&] { return inside >= calls.size(); }, 2000);
  release.set_value();
  for (auto& task : tasks) task.get();
  insist(met, "The package ran for one thread while the others waited. Is a mutex held then?");
  return true;
}

}  // namespace watched

int main(int, char** argv) {
  const std::string mode = argv[2];
  watched::device = kit::open_device(argv[3]);
  watched::batch_size = std::stoll(argv[4]);
  torch::set_num_threads(1);
  auto call = [&](const kit::Values& arguments) {
    const auto texts = watched::as_texts(arguments);
    if (mode == "alone") return watched::alone(texts[0], {{1, 2, 3}});
    if (mode == "interrupted") return watched::interrupted(texts[0], texts[1]);
    return watched::side_by_side(texts);
  };
  kit::serve(argv[1], call, [] { return torch::tensor(watched::sizes).reshape({-1, 2}); });
}
