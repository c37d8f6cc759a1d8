// Watches the operators that a kernel calls.
#pragma once

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include "kit/calls.h"
#include "kit/report.h"

namespace trial {

inline std::vector<std::string> called;
inline int64_t largest;   // the most elements in a tensor that an operator made

inline void watch(const std::function<void()>& kernel) {
  called.clear();
  largest = 0;
  auto before = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    called.push_back(call.name());
    return nullptr;
  };
  auto after = [](const at::RecordFunction& call, at::ObserverContext*) {
    const std::string name = call.name();
    if (!name.starts_with("aten::empty") && name != "aten::mul") return;   // mul allocates unseen
    for (const auto& result : call.outputs()) {
      if (result.isTensor()) largest = std::max(largest, result.toTensor().numel());
    }
  };
  const auto handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(before, after).needsOutputs(true));
  const auto remove = c10::make_scope_exit([&] { at::removeCallback(handle); });
  kernel();
}

inline void insist_on_loops() {
  for (const auto& name : called) {
    const bool allocates = name.find("empty") != name.npos || name.find("zero") != name.npos ||
                           name == "aten::fill_" || name == "aten::clone" || name == "aten::copy_";
    kit::insist(allocates, "It calls the operator ", name, ". Use pointers and loops: even "
                "indexing a tensor is an operator call.");
  }
}

}  // namespace trial
