"""What an editor needs for C++ cells: their language, completions and signatures."""
