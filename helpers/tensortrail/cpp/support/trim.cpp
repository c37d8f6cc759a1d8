// Keeps the file that a module prints into small. It is C++ because a printing loop holds the GIL.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// Frees all but the start and the end of what is not yet shown, until `shown` is negative.
extern "C" void tensortrail_trim(int file, const volatile long* shown, long head, long tail) {
  for (long start; (start = *shown) >= 0; usleep(20000)) {
    struct stat status;
    fstat(file, &status);
    const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    const long middle = status.st_size - start - head - tail;
    if (start > 0) fallocate(file, punch, 0, start);
    if (middle > 0) fallocate(file, punch, start + head, middle);
  }
  close(file);
}
