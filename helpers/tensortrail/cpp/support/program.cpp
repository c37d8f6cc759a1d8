// Linked into every %%cpp program.
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "trace.h"

// Priority 101 runs before the cell's own global constructors.
__attribute__((constructor(101))) static void prepare_for_a_crash() {
  // Output that waits in a buffer is lost when the program dies.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  static std::ios_base::Init streams;
  std::cout << std::unitbuf;

  // Lessons crash on purpose, and a core file of LibTorch is large.
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);

  if (const char* path = std::getenv("TENSORTRAIL_TRACE")) trace_faults(path);
}
