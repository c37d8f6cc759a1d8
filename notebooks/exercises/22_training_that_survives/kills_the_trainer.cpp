// kills_the_trainer FOLDER LIFE...: calls train once for each life, in a process of its own.
// See lives.py, which words the lives and judges what they report.
#include <torch/torch.h>

#include <ATen/autocast_mode.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <mutex>
#include <set>

#include "kit/devices.h"
#include "kit/report.h"
#include "kit/threads.h"

#include "answer.h"

namespace checker {

namespace nn = torch::nn;

constexpr int64_t kBatch = 4, kRows = 28;

struct Life {
  std::string who, file, device, fate;
  int64_t steps, save_every, workers, noisy, at;
};

Life life;
bool is_due = false;   // the step `at` has begun

void die(int = 0) { std::raise(SIGKILL); }

std::string contents(std::ifstream& file) {
  file.clear();
  return {std::istreambuf_iterator<char>(file.seekg(0)), {}};
}

size_t digest(const nn::Module& model) {
  std::string bytes;
  for (const auto& group : {model.parameters(), model.buffers()}) {
    for (const auto& tensor : group) {
      const auto values = tensor.detach().cpu().contiguous();
      bytes.append(static_cast<const char*>(values.data_ptr()), values.nbytes());
    }
  }
  return std::hash<std::string>{}(bytes);
}

// The system stops whichever write would take a file past that size, however the answer writes.
void die_at_byte(rlim_t size) {
  std::signal(SIGXFSZ, die);
  const rlimit limit{size, size};
  setrlimit(RLIMIT_FSIZE, &limit);
}

void meet_fate(const std::string& path) {
  is_due = true;
  const rlim_t size = std::filesystem::exists(path) ? std::filesystem::file_size(path) : 4000;
  if (life.fate == "step") die();
  if (life.fate == "early_byte") die_at_byte(10);
  if (life.fate == "middle_byte") die_at_byte(size / 2);
  if (life.fate == "late_byte") die_at_byte(size - 100);
}

struct Loading {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  int64_t lowest = INT64_MAX, highest = -1;
} loading;

// The target is the position, so the loss can tell which items it was given.
torch::data::Example<> item(int64_t position) {
  {
    std::lock_guard lock(loading.mutex);
    loading.threads.insert(std::this_thread::get_id());
    loading.lowest = std::min(loading.lowest, position);
    loading.highest = std::max(loading.highest, position);
  }
  if (life.fate == "slow_item" && position == 0) {   // the second batch is ready before the first
    kit::comes_true([] {
      std::lock_guard lock(loading.mutex);
      return loading.highest >= 2 * kBatch;
    }, 500);
  }
  auto order = torch::randperm(kRows, at::make_generator<at::CPUGeneratorImpl>(position / kRows));
  const double row = order[position % kRows].item<double>();
  return {torch::tensor({std::sin(row), std::cos(row)}), torch::tensor(position)};
}

void train_plainly(const Job& job) {
  torch::optim::AdamW optimiser(job.model->parameters());
  for (int64_t step = 0; step < job.steps; ++step) {
    std::vector<torch::data::Example<>> items;
    for (int64_t i = 0; i < kBatch; ++i) items.push_back(job.item(step * kBatch + i));
    optimiser.param_groups()[0].options().set_lr(job.rate(step));
    optimiser.zero_grad();
    job.loss(torch::data::transforms::Stack<>().apply_batch(items)).backward();
    optimiser.step();
  }
}

void live(const std::string& path) {
  torch::set_num_threads(1);
  const auto device = kit::open_device(life.device);
  torch::manual_seed(0);
  nn::Sequential model(nn::Linear(2, 8), nn::Tanh(), nn::BatchNorm1d(8),
                       nn::Dropout(life.noisy ? 0.25 : 0), nn::Linear(8, 1));
  model->to(device);

  std::ifstream old_file;   // stays on the same file, even once another has taken its name
  std::string old_contents;
  auto loss = [&](const torch::data::Example<>& batch) {
    kit::insist(batch.target.dim() == 1 && batch.target.numel() > 0,
                "job.loss should get a batch of items, joined by Stack.");
    const auto found = model->parameters()[0].device();
    kit::insist(found == device, "The model is on ", found, ", but job.device is ", device,
                ". Give that to load_from.");
    std::string positions;
    for (const auto& each : batch.target.unbind()) positions += c10::str(each.item<int64_t>(), ",");
    const auto draw = life.noisy ? torch::rand({}, device).item<float>() : 0;
    kit::say("step", positions, " ", digest(*model), " ", draw);

    if (old_file.is_open() && contents(old_file) != old_contents) kit::say("overwritten", "yes");
    old_file = std::ifstream(path, std::ios::binary);
    if (old_file.is_open()) old_contents = contents(old_file);
    if (batch.target[0].item<int64_t>() / kBatch == life.at) meet_fate(path);

    const auto x = batch.data.to(device);
    at::autocast::set_autocast_enabled(at::kCPU, device.is_cpu());
    const auto y = model->forward(x);
    at::autocast::set_autocast_enabled(at::kCPU, false);
    at::autocast::clear_cache();
    return (y.to(torch::kFloat32) - x.prod(1, true)).square().mean();
  };
  auto rate = [](int64_t step) {
    kit::say("rate", step);
    return 0.03 / (1 + step / 4.0);
  };
  auto publish = [&] { kit::say("published", digest(*model)); };
  const Job job{.model = model.ptr(), .device = device, .item = item, .loss = loss, .rate = rate,
                .publish = publish, .steps = life.steps, .batch_size = kBatch,
                .workers = life.workers, .save_every = life.save_every, .path = path};

  life.who == "checker" ? train_plainly(job) : ::train(job);
  kit::say("lowest", loading.lowest);
  kit::say("threads", loading.threads.size() - loading.threads.count(std::this_thread::get_id()));
  kit::say("finished", digest(*model));
}

}  // namespace checker

// A program's own function takes the place of the C library's, for std::filesystem too.
extern "C" __attribute__((visibility("default"))) int rename(const char* from,
                                                             const char* to) noexcept {
  if (checker::is_due && checker::life.fate == "before_rename") checker::die();
  const int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
  if (checker::is_due && checker::life.fate == "after_rename") checker::die();
  return result;
}

int main(int argc, char** argv) {
  using checker::life;
  // This process runs no operator, so it has no threads that a fork would lose.
  for (int i = 2; i < argc; ++i) {
    std::istringstream(argv[i]) >> life.who >> life.file >> life.device >> life.steps >>
        life.save_every >> life.workers >> life.noisy >> life.fate >> life.at;
    kit::say("life");
    const pid_t child = fork();
    if (child < 0) return 1;
    if (child == 0) {
      try {
        checker::live(c10::str(argv[1], "/", life.file));
      } catch (const c10::Error& error) {
        kit::say("threw", error.what_without_backtrace());
      } catch (const std::exception& error) {
        kit::say("threw", error.what());
      }
      std::_Exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    kit::say("signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
}
