// Refuses a huge allocation, so that an endless loop cannot fill the memory.
#include <cstdlib>
#include <new>

void* operator new(std::size_t bytes) {
  if (void* block = bytes < 100'000'000 ? std::malloc(bytes + 1) : nullptr) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
