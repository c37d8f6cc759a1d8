// The practice device's memory: ordinary host memory, behind addresses that the host cannot read.
#pragma once
#include <signal.h>
#include <sys/mman.h>

#include <set>

#include "streams.h"

namespace sim {

// The last read or write of some bytes, by one stream.
struct Use {
  Serial serial;
  std::string by;
};

struct Block {
  c10::Storage host;   // where the bytes really are, unless the block is free
  size_t size;         // of the range of addresses that stands for them
  Lane owner;          // only this stream gets the block again
  Serial taken = 0, last_used = 0;
  std::map<Lane, std::map<std::pair<Bytes, bool /*writes*/>, Use>> uses;
  std::set<Lane> recorded;   // by record_stream
};

struct Count {
  int64_t now = 0, peak = 0;
  void add(int64_t bytes) { peak = std::max(peak, now += bytes); }
};

struct Heap {
  std::map<const char*, Block> blocks;                           // by device address
  std::map<std::pair<Lane, size_t>, std::vector<char*>> cache;   // the free ones
  Count allocated[kMostDevices], reserved[kMostDevices];
};
Heap& heap = *new Heap;

void empty_cache() {
  std::lock_guard lock(mutex);
  for (auto& [kind, addresses] : std::exchange(heap.cache, {})) {
    for (char* address : addresses) {
      heap.blocks.erase(address);
      heap.reserved[kind.first.first].add(-kind.second);
      munmap(address, kind.second);
    }
  }
}

// A free block keeps its uses: as on a GPU, another stream may not have finished with it.
void release(void* address) {
  std::lock_guard lock(mutex);
  Block& block = heap.blocks.at(static_cast<char*>(address));
  for (Lane lane : std::exchange(block.recorded, {})) block.uses.erase(lane);
  block.uses.erase(block.owner);
  block.host = {};
  heap.allocated[block.owner.first].add(-block.size);
  heap.cache[{block.owner, block.size}].push_back(static_cast<char*>(address));
}

// New addresses. Touching one is a segmentation fault.
char* reserve(size_t size, Lane owner) {
  Count& reserved = heap.reserved[owner.first];
  auto fits = [&] { return size <= size_t(std::max<int64_t>(settings.memory - reserved.now, 0)); };
  if (!fits()) empty_cache();
  TORCH_CHECK_WITH(OutOfMemoryError, fits(), "sim out of memory. Tried to allocate ", size, " bytes. sim:",
                   int(owner.first), " has ", settings.memory, " bytes, of which ", reserved.now, " are allocated.");
  void* address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  TORCH_CHECK(address != MAP_FAILED, "sim is out of addresses");
  reserved.add(size);
  heap.blocks[static_cast<char*>(address)] = {.size = size, .owner = owner};
  return static_cast<char*>(address);
}

// Gives host memory an address on that device.
c10::DataPtr adopt(c10::Storage host, c10::Device device) {
  const size_t size = host.nbytes();
  if (size == 0) return {nullptr, device};
  std::lock_guard lock(mutex);
  char* address;
  if (auto cached = heap.cache.find({current_lane(device), size}); cached != heap.cache.end() && !cached->second.empty()) {
    address = cached->second.back();
    cached->second.pop_back();
  } else {
    address = reserve(size, current_lane(device));
  }
  Block& block = heap.blocks.at(address);
  block.host = std::move(host), block.taken = schedule.newest, block.last_used = 0;
  heap.allocated[device.index()].add(size);
  return {address, /*given to release=*/address, &release, device};
}

// The block that `address` points into, and its start. The caller holds the lock.
std::pair<const char*, Block*> find_block(const void* address) {
  auto* byte = static_cast<const char*>(address);
  auto next = heap.blocks.upper_bound(byte);
  if (next == heap.blocks.begin()) return {};
  auto& [start, block] = *--next;
  if (byte >= start + block.size) return {};
  return {start, &block};
}

void record_stream(const c10::DataPtr& memory, c10::Stream stream) {
  std::lock_guard lock(mutex);
  if (Block* block = find_block(memory.get()).second) block->recorded.insert(lane_of(stream));
}

// It has no bytes until work on it runs, so that a long queue costs the host no memory.
c10::Storage new_host_storage(size_t nbytes) {
  return {c10::Storage::use_byte_size_t(), nbytes, c10::DataPtr(nullptr, c10::kCPU), c10::GetCPUAllocator(), /*resizable=*/true};
}

const c10::Storage& with_bytes(const c10::Storage& host) {
  if (!host.data() && host.nbytes()) host.set_data_ptr_noswap(c10::GetCPUAllocator()->allocate(host.nbytes()));
  return host;
}

// The host memory behind a device address.
c10::Storage host_storage(const void* address, size_t nbytes) {
  if (!address) return new_host_storage(nbytes);
  std::lock_guard lock(mutex);
  auto [start, block] = find_block(address);
  TORCH_CHECK(block, "sim was given a pointer that is not to its memory. from_blob does not move data: "
                     "wrap host memory as a CPU tensor, and then call .to(device).");
  TORCH_CHECK(block->host, "sim was given a pointer to memory that has been freed.");
  const size_t skipped = static_cast<const char*>(address) - start;
  if (skipped == 0) return block->host;
  // from_blob has wrapped the inside of a block.
  auto* whole = new c10::Storage(with_bytes(block->host));
  c10::DataPtr inside(static_cast<char*>(whole->mutable_data()) + skipped, whole,
                      [](void* owner) { delete static_cast<c10::Storage*>(owner); }, c10::kCPU);
  return {c10::Storage::use_byte_size_t(), std::min(nbytes, whole->nbytes() - skipped), std::move(inside)};
}

c10::Storage host_storage(const c10::Storage& storage) {
  return host_storage(storage.data(), storage.nbytes());
}

void reset_peaks(c10::DeviceIndex index) {
  for (Count* count : {&heap.allocated[index], &heap.reserved[index]}) count->peak = count->now;
}

// From torch 2.9, torch.accelerator asks the allocator for its statistics.
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 9
struct AllocatorBase : c10::DeviceAllocator {
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override { empty_cache(); }
  void recordStream(const c10::DataPtr& memory, c10::Stream stream) override { record_stream(memory, stream); }
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex index) override { reset_peaks(numbered(index).index()); }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    index = numbered(index).index();
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0].current = heap.allocated[index].now;
    stats.allocated_bytes[0].peak = heap.allocated[index].peak;
    stats.reserved_bytes[0].current = heap.reserved[index].now;
    stats.reserved_bytes[0].peak = heap.reserved[index].peak;
    return stats;
  }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) {   // an override from torch 2.10
    return {std::max<int64_t>(settings.memory - heap.reserved[numbered(index).index()].now, 0), settings.memory};
  }
};
#else
using AllocatorBase = c10::Allocator;
#endif

struct Allocator : AllocatorBase {
  c10::DataPtr allocate(size_t nbytes) override { return adopt(new_host_storage(nbytes), numbered()); }

  void copy_data(void* to, const void* from, size_t nbytes) const override {
    std::lock_guard lock(mutex);
    run_until(schedule.newest);
    std::memcpy(with_bytes(host_storage(to, nbytes)).mutable_data(), with_bytes(host_storage(from, nbytes)).data(), nbytes);
  }
};
Allocator& allocator = *new Allocator;

// Host memory that the device can copy to and from while the host goes on.
struct PinnedAllocator : c10::Allocator {
  static inline auto& addresses = *new std::set<const void*>;

  c10::DataPtr allocate(size_t nbytes) override {
    void* address = c10::alloc_cpu(nbytes);
    if (nbytes) std::memset(address, 0, nbytes);   // so that reading too early gives the same each time
    std::lock_guard lock(mutex);
    addresses.insert(address);
    return {address, address, &unpin, c10::kCPU};
  }
  static void unpin(void* address) {
    std::lock_guard lock(mutex);
    addresses.erase(address);
    c10::free_cpu(address);
  }
  static bool holds(const void* address) {
    std::lock_guard lock(mutex);
    return addresses.count(address);
  }
  void copy_data(void* to, const void* from, size_t nbytes) const override { default_copy_data(to, from, nbytes); }
};

// Says why the process is about to die, if the cause is a host read of device memory.
struct sigaction earlier_handler;
void explain_fault(int, siginfo_t* fault, void*) {
  if (mutex.try_lock()) {
    const char words[] = "sim: the host touched an address in device memory.\n";
    if (find_block(fault->si_addr).second) (void)!write(2, words, sizeof words - 1);
    mutex.unlock();
  }
  sigaction(SIGSEGV, &earlier_handler, nullptr);
  if (fault->si_code <= 0) raise(SIGSEGV);   // sent by kill(); a real fault happens again by itself
}

}  // namespace sim
