#include <stdint.h>

int clip(float* x, int64_t n, double limit, int64_t* changed) {
  *changed = 0;
  for (int64_t i = 0; i < n; ++i) {
    if (x[i] > limit) {
      x[i] = limit;
      ++*changed;
    }
  }
  return 0;
}
