// sim, the practice device: a PyTorch backend that computes on the CPU but keeps its memory apart.
#include <torch/torch.h>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/NestedTensorImpl.h>
#include <ATen/core/op_registration/adaption.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/TensorFactories.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/ScopeExit.h>

#include "device.h"
#include "kernels.h"

TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) {
  lib.impl("empty.memory_format", &sim::empty);
  lib.impl("empty_strided", &sim::empty_strided);
  lib.impl("_copy_from", &sim::copy_from);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, lib) {   // _ means every namespace
  lib.fallback(torch::CppFunction::makeFromBoxedFunction<&sim::run_on_cpu>());
}

static const bool registered = [] {   // a lambda that runs once, as the library loads
  c10::register_privateuse1_backend("sim");
  c10::impl::DeviceGuardImplRegistrar(c10::DeviceType::PrivateUse1, new sim::Guard);
  c10::SetAllocator(c10::DeviceType::PrivateUse1, &sim::allocator);
  at::RegisterPrivateUse1HooksInterface(new sim::Hooks);
  return true;
}();

TORCH_LIBRARY_IMPL(_, NestedTensorPrivateUse1, lib) {
  lib.fallback(torch::CppFunction::makeFromBoxedFunction<&sim::run_on_cpu>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) {
  lib.impl("_efficientzerotensor", &sim::zero_tensor);
  lib.impl("record_stream", [](at::Tensor& tensor, at::Stream stream) { sim::record_stream(tensor.storage().data_ptr(), stream); });
}

// A fallback comes last, after any generic kernel, and a generic kernel may round differently or
// ask a backend for more. So where the CPU has a way of its own, take that.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) {
  using enum c10::DispatchKey;
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = *dispatcher.findOp(name);
    const bool has_both = op.hasKernelForDispatchKey(CPU) && op.hasKernelForDispatchKey(CompositeExplicitAutograd);
    const bool convolves = name.name == "aten::_convolution" || name.name == "aten::convolution_backward";
    if (name.name.starts_with("aten::") && (has_both || (convolves && name.overload_name.empty()))) {
      lib.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<&sim::run_on_cpu>());
    }
  }
}

// A module moves by swapping each weight's data in place, which torch allows only for its own devices.
static bool can_swap_data(const at::Tensor& a, const at::Tensor& b) {
  auto is_plain = [](const at::Tensor& t) { return (t.is_cpu() || t.is_privateuseone()) && t.has_storage(); };
  return a.key_set() == b.key_set() || (is_plain(a) && is_plain(b));
}
TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) { lib.impl("_has_compatible_shallow_copy_type", &can_swap_data); }
TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, lib) { lib.impl("_has_compatible_shallow_copy_type", &can_swap_data); }

// copy_from deals with lazily conjugated and negated tensors, as resolving one is itself a copy.
TORCH_LIBRARY_IMPL(aten, Conjugate, lib) { lib.impl("_copy_from", torch::CppFunction::makeFallthrough()); }
TORCH_LIBRARY_IMPL(aten, Negative, lib) { lib.impl("_copy_from", torch::CppFunction::makeFallthrough()); }

static void register_recurrent_layers(torch::Library& lib) {
  for (const char* name : {"lstm.input", "lstm.data", "lstm_cell", "gru.input", "gru.data", "gru_cell"}) {
    lib.impl(name, torch::CppFunction::makeFromBoxedFunction<&sim::copy_to_cpu_and_back>());
  }
}
TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, lib) { register_recurrent_layers(lib); }
TORCH_LIBRARY_IMPL(aten, PrivateUse1, lib) { register_recurrent_layers(lib); }

static const bool explains_faults = [] {
  struct sigaction action {};
  action.sa_sigaction = &sim::explain_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGSEGV, &action, &sim::earlier_handler) == 0;
}();

// For practice.py, which has checked each index.
extern "C" {
void sim_read_settings() { sim::settings = {}; }
int64_t sim_setting(const char* name) {
  const auto& [devices, memory, fp64] = sim::settings;
  return std::map<std::string, int64_t>{{"devices", devices}, {"memory", memory}, {"fp64", fp64}}.at(name);
}
int64_t sim_memory(int index, bool reserved, bool peak) {
  const sim::Count& count = (reserved ? sim::heap.reserved : sim::heap.allocated)[index];
  return peak ? count.peak : count.now;
}
void sim_reset_peaks(int index) { sim::reset_peaks(index); }
void sim_empty_cache() { sim::empty_cache(); }

void sim_start_timeline() {
  std::lock_guard lock(sim::mutex);
  sim::schedule.timeline = "";
  sim::schedule.host.ms = 0;
  for (auto& [lane, stream] : sim::schedule.streams) stream.ms = 0;
}
const char* sim_end_timeline() {
  static std::string lines;
  std::lock_guard lock(sim::mutex);
  return (lines = std::exchange(sim::schedule.timeline, {}).value_or("")).c_str();
}
}
