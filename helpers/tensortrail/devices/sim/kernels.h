// The practice device's operators: a few of its own, and a fallback to the CPU's for the rest.
#pragma once
#include "forecasts.h"
#include "work.h"

namespace sim {

Values call_on_host(const c10::OperatorHandle& op, Values stack) {
  const bool nested = std::ranges::any_of(stack, [](const c10::IValue& x) { return x.isTensor() && x.toTensor().is_nested(); });
  op.redispatchBoxed(nested ? c10::DispatchKeySet(c10::DispatchKey::NestedTensorCPU) : kHostKeys, &stack);
  return stack;
}

Values compute(const c10::OperatorHandle& op, const Values& arguments) {
  for (const c10::IValue& value : arguments) {
    map_tensors(value, [](const at::Tensor& tensor) { return with_bytes(tensor.storage()), tensor; });
  }
  return call_on_host(op, arguments);
}

// The results are handed out now, and get their values when the queue reaches them.
Values queue(Work& work, const c10::OperatorHandle& op, const Values& arguments, const Forecast& forecast) {
  Values promised = expected(forecast, arguments);
  work.run_later([=] {
    try {
      const Values results = compute(op, arguments);
      for (size_t i = 0; i < results.size(); ++i) fulfil(promised[i].toTensor(), results[i].toTensor());
    } catch (const c10::Error& error) {
      TORCH_CHECK(false, op.schema().name(), ", which was queued earlier, failed: ", error.what_without_backtrace());
    }
  });
  return promised;
}

// One function serves every other operator: it gets the arguments as a stack of IValues.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  Values arguments = torch::jit::pop(*stack, schema.arguments().size());
  const c10::Device device = device_of(arguments);
  Translation translation(schema, device);
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = translation.to_host(arguments[i], schema.arguments()[i]);
  auto give_back = [&](const Values& results) {
    for (const c10::IValue& result : results) stack->push_back(translation.to_device(result));
  };

  // A view only describes memory, so it is no work for the device.
  if (schema.name().starts_with("aten::") && (translation.makes_a_view() || op.hasTag(at::Tag::inplace_view))) {
    const Values results = call_on_host(op, arguments);
    translation.write_back();
    return give_back(results);
  }

  Work work(device, schema.name().substr(schema.name().find("::") + 2));
  const size_t given = translation.operands().size();
  for (const auto& operand : translation.operands()) work.uses(operand.tensor, operand.written);
  const Kind kind(op, arguments, translation);
  Values results;
  if (auto forecast = forecasts.find(kind.key()); kind.repeats() && forecast != forecasts.end()) {
    results = queue(work, op, arguments, forecast->second);
  } else {
    work.run_now([&] { results = compute(op, arguments); });
    if (!translation.write_back() && kind.repeats()) remember(kind, arguments, results);
  }
  give_back(results);
  for (const auto& result : c10::ArrayRef(translation.operands()).slice(given)) work.uses(result.tensor, true);
  const Moment& done = work.launched(kComputedPerMs);
  if (answers_the_host(op)) host_waits_for(done);
}

void copy_within_a_device(const at::Tensor& source, const at::Tensor& destination) {
  static const auto copy = c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", "");
  Values stack{destination, source, false};
  run_on_cpu(copy, &stack);
}

void copy_bytes(const at::Tensor& from, const at::Tensor& to) {
  with_bytes(from.storage()), with_bytes(to.storage());
  to.copy_(from);
}

// As in torch's CUDA backend, the two devices' current streams wait for each other.
void copy_between_devices(const at::Tensor& source, const at::Tensor& destination) {
  std::unique_lock lock(mutex);
  Moment& theirs = schedule.streams[current_lane(destination.device())];
  schedule.streams[current_lane(source.device())].wait_for(theirs);
  Work work(source.device(), "copy");
  work.uses(source, false), work.uses(destination, true);
  work.run_now([&] { copy_bytes(on_host(source), on_host(destination)); });
  theirs.wait_for(work.launched(kCopiedPerMs));
}

// The device reads the host's memory at some time before the next wait, so that must not change.
void upload_later(Work& work, const at::Tensor& pinned, const at::Tensor& to) {
  deliver([&](const Arrival& earlier) { return earlier.pinned.overlaps(bytes_of(pinned)); });
  const at::Tensor sent = pinned.clone(at::MemoryFormat::Contiguous);
  work.run_later([from = sent.expand_as(to), to] { copy_bytes(from, to); });
  work.when_waited_for(pinned, [=] {
    TORCH_CHECK(!std::memcmp(pinned.clone(at::MemoryFormat::Contiguous).data_ptr(), sent.data_ptr(), sent.nbytes()),
                "A race with the host: it changed pinned memory that a non_blocking copy may still have been reading. "
                "Wait for the copy before you reuse its source.");
  });
}

void download_later(Work& work, const at::Tensor& from, const at::Tensor& pinned) {
  const at::Tensor on_the_way = at::empty(pinned.sizes(), pinned.options());
  work.run_later([from = from.expand_as(pinned), on_the_way] { copy_bytes(from, on_the_way); });
  work.when_waited_for(pinned, [=] { pinned.copy_(on_the_way); });
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                 std::optional<at::Device> device, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  c10::OptionalDeviceGuard guard(device);
  check_dtype(c10::dtype_or_default(dtype));
  return at::detail::empty_generic(sizes, &allocator, kKeys, c10::dtype_or_default(dtype), format);
}

// Every copy to, from or within the device comes here.
at::Tensor copy_from(const at::Tensor& source, const at::Tensor& destination, bool non_blocking) {
  if (source.is_privateuseone() && destination.is_privateuseone()) {
    (source.device() == destination.device() ? copy_within_a_device : copy_between_devices)(source, destination);
    return destination;
  }
  const bool up = destination.is_privateuseone();
  const at::Tensor &ours = up ? destination : source, &hosts = up ? source : destination;
  const at::Tensor from = on_host(source), to = on_host(destination);
  const bool later = non_blocking && hosts.numel() && PinnedAllocator::holds(hosts.storage().data());
  Work work(ours.device(), up ? "upload" : "download");
  work.uses(ours, /*writes=*/up);
  if (later) (up ? upload_later : download_later)(work, from, to);
  const Moment& done = work.launched(kCopiedPerMs);
  if (!later) {
    host_waits_for(done);
    work.run_now([&] { copy_bytes(from, to); });
  }
  return destination;
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>) {
  c10::OptionalDeviceGuard guard(device);
  check_dtype(c10::dtype_or_default(dtype));
  return at::detail::empty_strided_generic(sizes, strides, &allocator, kKeys, c10::dtype_or_default(dtype));
}

// Autograd's stand-in for a gradient of zeros. It has no memory, and no kernel ever sees it.
at::Tensor zero_tensor(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                       std::optional<at::Device> device, std::optional<bool>) {
  at::native::ZeroTensorAllocator nothing(numbered(device ? device->index() : -1));
  auto zeros = at::detail::empty_generic(sizes, &nothing, kKeys.add(c10::DispatchKey::ZeroTensor), c10::dtype_or_default(dtype), {});
  zeros.storage().unsafeGetStorageImpl()->set_allocator(&allocator);
  return zeros;
}

// Off the CPU, recurrent layers ask for fused kernels that the CPU lacks. So move the whole
// layer across, above autograd, which then follows the copies.
void copy_to_cpu_and_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& arguments = op.schema().arguments();
  const c10::Device device = device_of(torch::jit::last(stack, arguments.size()));
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue& value = torch::jit::peek(stack, i, arguments.size());
    value = map_tensors(value, [&](const at::Tensor& tensor) {
      if (tensor.device() != device && arguments[i].name() != "batch_sizes") {
        c10::impl::common_device_check_failure(device, tensor, op.schema().name().c_str(), arguments[i].name().c_str());
      }
      return tensor.cpu();
    });
  }
  op.callBoxed(stack);
  for (auto result = stack->end() - op.schema().returns().size(); result != stack->end(); ++result) {
    *result = result->toTensor().to(device);
  }
}

}  // namespace sim
