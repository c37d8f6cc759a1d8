"""What a kernel gains: the magics, their options, and help in the editor."""
