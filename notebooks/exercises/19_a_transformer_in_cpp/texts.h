#pragma once

#include "kit/calls.h"

namespace watched {

using Texts = std::vector<std::vector<int64_t>>;

// Each of Python's arguments is a list with a tensor of ids for each text.
inline std::vector<Texts> as_texts(const kit::Values& arguments) {
  std::vector<Texts> all;
  for (const auto& argument : arguments) {
    Texts& texts = all.emplace_back();
    for (const auto& text : argument.toListRef()) {
      const int64_t* ids = text.toTensor().data_ptr<int64_t>();
      texts.emplace_back(ids, ids + text.toTensor().numel());
    }
  }
  return all;
}

}  // namespace watched
