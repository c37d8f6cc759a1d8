"""Compile and link, with the headers compiled ahead and every result cached."""
