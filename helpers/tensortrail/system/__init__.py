"""Child processes, folders and safe writes. Nothing here knows of C++ or of lessons."""
