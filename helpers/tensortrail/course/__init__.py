"""The lessons as data: finding them, their answer cells, and what they need."""
