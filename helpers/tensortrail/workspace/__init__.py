"""A learner's copy of the course: handing it out, updating it, and progress in it."""
