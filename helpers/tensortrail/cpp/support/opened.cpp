// Preloaded into a program that --save runs, to list the files that it opens.
#undef _FORTIFY_SOURCE  // which defines open() in its header
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void record(const char* path) {
  const char* list = getenv("TENSORTRAIL_OPENED");
  const int file = list ? syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
  if (file >= 0) dprintf(file, "%s\n", path), close(file);
}

#define RECORD_FOPEN(name)                                          \
  extern "C" FILE* name(const char* path, const char* mode) {       \
    record(path);                                                   \
    return decltype(&name)(dlsym(RTLD_NEXT, #name))(path, mode);    \
  }
#define RECORD_OPEN(name)                                               \
  extern "C" int name(const char* path, int flags, ...) {               \
    va_list rest;                                                       \
    va_start(rest, flags);                                              \
    const int mode = va_arg(rest, int);                                 \
    va_end(rest);                                                       \
    record(path);                                                       \
    return decltype(&name)(dlsym(RTLD_NEXT, #name))(path, flags, mode); \
  }

RECORD_FOPEN(fopen)
RECORD_FOPEN(fopen64)
RECORD_OPEN(open)
RECORD_OPEN(open64)
