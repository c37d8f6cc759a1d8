// What torch asks of the practice device itself: which one is current, its streams and its events.
#pragma once
#include <chrono>

#include "memory.h"

namespace sim {

using Clock = std::chrono::steady_clock;

struct Event {
  Moment moment;
  Serial timer = 0;   // of the job that notes the real time, for elapsed_time
  std::shared_ptr<Clock::time_point> time = std::make_shared<Clock::time_point>();
};

c10::Stream stream_of(c10::Device device, c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, numbered(device.index()), id);
}

struct Guard : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kType; }
  c10::DeviceIndex deviceCount() const noexcept override { return settings.devices; }
  c10::Device getDevice() const override { return numbered(); }
  void setDevice(c10::Device device) const override { current_index = numbered(device.index()).index(); }
  c10::Stream getStream(c10::Device device) const override {
    return stream_of(device, current_lane(numbered(device.index())).second);
  }
  void synchronizeDevice(c10::DeviceIndex index) const override {
    std::lock_guard lock(mutex);
    Moment end;
    for (const auto& [lane, stream] : schedule.streams) {
      if (lane.first == numbered(index).index()) end.wait_for(stream);
    }
    host_waits_for(end);
  }

  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device was = getDevice();
    return setDevice(device), was;
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override { current_index = std::max<int>(device.index(), 0); }

  c10::Stream getDefaultStream(c10::Device device) const override { return stream_of(device, 0); }
  c10::Stream getNewStream(c10::Device device, int) const override {
    static std::atomic<int64_t> made;
    return stream_of(device, 1 + made++ % 32);   // from a pool, as torch's own are
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override { return getNewStream(device, 0); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    return c10::Stream(c10::Stream::UNSAFE, stream.device(), std::exchange(current_stream_ids[stream.device_index()], stream.id()));
  }
  bool queryStream(const c10::Stream& stream) const override {
    std::lock_guard lock(mutex);
    return poll(schedule.streams[lane_of(stream)]);
  }
  void synchronizeStream(const c10::Stream& stream) const override { queryStream(stream); }
  void recordDataPtrOnStream(const c10::DataPtr& memory, const c10::Stream& stream) const override { record_stream(memory, stream); }

  void record(void** handle, const c10::Stream& stream, c10::DeviceIndex, c10::EventFlag flag) const override {
    std::lock_guard lock(mutex);
    auto* event = new Event{schedule.streams[lane_of(stream)]};
    delete static_cast<Event*>(std::exchange(*handle, event));
    *event->time = Clock::now();
    if (flag == c10::EventFlag::BACKEND_DEFAULT && !schedule.queue.empty()) {   // enable_timing
      event->timer = schedule.newest_timer = ++schedule.newest;
      enqueue(event->timer, [time = event->time] { *time = Clock::now(); });
    }
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override { delete static_cast<Event*>(event); }
  void block(void* event, const c10::Stream& stream) const override {
    std::lock_guard lock(mutex);
    if (event) schedule.streams[lane_of(stream)].wait_for(static_cast<Event*>(event)->moment);
  }
  bool queryEvent(void* handle) const override {
    std::lock_guard lock(mutex);
    auto* event = static_cast<Event*>(handle);
    return !event || (run_until(event->timer), poll(event->moment));
  }
  void synchronizeEvent(void* event) const override { queryEvent(event); }
  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK(queryEvent(start) && queryEvent(end), "Both events must be completed before calculating elapsed time.");
    return std::chrono::duration<double, std::milli>(*static_cast<Event*>(end)->time - *static_cast<Event*>(start)->time).count();
  }
};

struct Hooks : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::Device getDeviceFromPtr(void* address) const override {
    std::lock_guard lock(mutex);
    host_storage(address, 0);   // refuses a pointer that is not ours
    return numbered(address ? find_block(address).second->owner.first : -1);
  }

  // It shares the CPU's random numbers, so that its results equal the CPU's.
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override { return at::detail::getDefaultCPUGenerator(); }
  at::Generator getNewGenerator(c10::DeviceIndex) const override { return at::detail::createCPUGenerator(); }

  c10::Allocator* getPinnedMemoryAllocator() const override {
    static auto* pinned = new PinnedAllocator;
    return pinned;
  }
  bool isPinnedPtr(const void* address) const override { return PinnedAllocator::holds(address); }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t nbytes) const override {
    c10::DataPtr moved = adopt(new_host_storage(nbytes), storage.device());
    if (const size_t kept = std::min(nbytes, storage.nbytes())) allocator.copy_data(moved.get(), storage.data(), kept);
    storage.set_data_ptr_noswap(std::move(moved));
    storage.set_nbytes(nbytes);
  }
};

}  // namespace sim
