// Opens each library that it is given.
#include <dlfcn.h>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (!dlopen(argv[i], RTLD_NOW)) return 1;
  }
}
