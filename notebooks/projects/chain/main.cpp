#include <cstdio>

int outer();

int main() { std::printf("%d\n", outer()); }
