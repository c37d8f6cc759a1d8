#include <stdint.h>
#include <stdio.h>

float array[12]; /* the caller's */

int record(const char* name, const float* x, int64_t rows, int64_t columns) {
  printf("%.400s|%d by %d|", name, (int)rows, (int)columns);
  for (int i = 0; i < rows * columns && i < 12; ++i) printf("%g ", x[i]);
  printf("|%s\n", x >= array && x < array + 12 ? "own" : "copy");
  fflush(stdout);
  return 7;
}
