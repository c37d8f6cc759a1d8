int inner();

int outer() { return inner(); }
