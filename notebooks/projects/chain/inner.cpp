int inner() { return 42; }
