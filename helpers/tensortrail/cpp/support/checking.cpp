// Preloaded into the process that checks C++ answers.
#include <dlfcn.h>
#include <malloc.h>
#include <string.h>

#include "trace.h"

static void (*real_free)(void*);
static long room;  // for blocks that are kept back
static int filling;

__attribute__((constructor)) static void find_free() {
  real_free = reinterpret_cast<void (*)(void*)>(dlsym(RTLD_NEXT, "free"));
}

// A freed block is overwritten and not used again, so an answer that reads one cannot be lucky.
extern "C" void free(void* block) noexcept {
  const long size = block && room > 0 ? malloc_usable_size(block) : 0;
  if (size && size <= room) {
    __atomic_sub_fetch(&room, size, __ATOMIC_RELAXED);
    memset(block, filling, size);
  } else if (real_free) {
    real_free(block);
  }
}

extern "C" void tensortrail_watch(const char* trace, int byte) {
  setvbuf(stdout, nullptr, _IONBF, 0);
  trace_faults(trace);
  filling = byte;
  room = 256 << 20;
}
