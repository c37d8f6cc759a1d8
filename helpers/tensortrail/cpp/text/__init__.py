"""Read a cell's C++, and make a whole file of it."""
