"""Examine this machine, and its device."""
