// Makes the calls that Python left in a folder, and saves how each ended. See calls.py.
#pragma once

#include <torch/torch.h>

#include <fstream>
#include <functional>
#include <iterator>

namespace kit {

using Values = std::vector<c10::IValue>;

inline c10::IValue load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return torch::pickle_load(std::vector<char>(std::istreambuf_iterator<char>(file), {}));
}

inline c10::IValue tuple_of(Values values) { return c10::ivalue::Tuple::create(std::move(values)); }

inline void save(const std::string& path, const c10::IValue& value) {
  const auto bytes = torch::pickle_save(value);
  std::ofstream(path, std::ios::binary).write(bytes.data(), bytes.size());
}

// `call` gets each call's arguments. What `notes` gives is saved however the call ended.
inline void serve(const std::string& folder, const std::function<c10::IValue(const Values&)>& call,
                  const std::function<c10::IValue()>& notes = nullptr) {
  const Values calls = kit::load(folder + "/calls").toTuple()->elements().vec();
  for (size_t i = 0; i < calls.size(); ++i) {
    Values outcome;
    try {
      c10::IValue result = call(calls[i].toTuple()->elements().vec());
      outcome = {"returned", result};
    } catch (const c10::ValueError& error) {
      outcome = {"refused", error.what_without_backtrace()};
    } catch (const std::exception& error) {
      outcome = {"threw", error.what()};
    }
    if (notes) outcome.push_back(notes());
    kit::save(folder + "/" + std::to_string(i), tuple_of(outcome));
  }
}

}  // namespace kit
