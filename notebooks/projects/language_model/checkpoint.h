// A model's sizes and weights, from the folder that prepare.py made.
#pragma once
#include <torch/torch.h>

#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "readers.h"

// The lines of config.txt. Each is a name and a number.
class Config {
 public:
  explicit Config(const std::string& folder) : path_(folder + "/config.txt") {
    std::ifstream file(path_);
    TORCH_CHECK(file, "cannot open ", path_);
    for (std::string name, value; file >> name >> value;) values_[name] = value;
  }

  template <class Number = int64_t>
  Number get(const std::string& name) const {
    Number value;
    TORCH_CHECK(values_.contains(name) && std::istringstream(values_.at(name)) >> value,
                path_, " has no number for ", name, ": run prepare.py again");
    return value;
  }

 private:
  std::string path_;
  std::map<std::string, std::string> values_;
};

class Checkpoint {
 public:
  explicit Checkpoint(const std::string& folder) : config(folder) {
    const std::string path = folder + "/model.safetensors";
    TORCH_CHECK(std::ifstream(path), "cannot open ", path);
    try {
      weights_ = read_safetensors(path);
    } catch (const c10::Error& error) {
      TORCH_CHECK(false, path, " is damaged: ", error.what_without_backtrace());
    }
    // The format has no checksum of its own, and damaged numbers would still give fluent text.
    TORCH_CHECK(checksum() == config.get<uint64_t>("checksum"),
                path, " is damaged: its numbers are not those that prepare.py saw");
  }

  // Hands a tensor over, so that its memory is freed once the model has converted it.
  torch::Tensor take(const std::string& name, torch::IntArrayRef sizes) {
    TORCH_CHECK(weights_.contains(name), "the weights are damaged: they have no ", name);
    torch::Tensor weight = std::move(weights_.extract(name).mapped());
    TORCH_CHECK(weight.sizes() == sizes, "the weights are damaged, or do not fit config.txt: ",
                name, " has sizes ", weight.sizes(), ", not ", sizes);
    return weight;
  }

  const Config config;

 private:
  uint64_t checksum() const {   // the sum of all 64-bit words
    uint64_t sum = 0;
    for (const auto& [name, weight] : weights_) {
      sum += weight.flatten().view(torch::kInt64).sum().item<int64_t>();
    }
    return sum;
  }

  Weights weights_;
};
