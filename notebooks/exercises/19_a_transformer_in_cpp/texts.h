#pragma once

#include "kit/calls.h"

namespace watched {

using Texts = std::vector<std::vector<int64_t>>;

// Each of Python's arguments is a list of lists of ids.
inline std::vector<Texts> as_texts(const kit::Values& arguments) {
  std::vector<Texts> all;
  for (const auto& argument : arguments) {
    Texts& texts = all.emplace_back();
    for (const auto& text : argument.toListRef()) {
      auto& ids = texts.emplace_back();
      for (const auto& id : text.toListRef()) ids.push_back(id.toInt());
    }
  }
  return all;
}

}  // namespace watched
