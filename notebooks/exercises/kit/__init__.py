"""What the checks of several lessons share. Each module has one job.

Only `calls`, `cmake`, `devices` and `operators` import torch, which some tracks lack.
A test program includes the headers as "kit/report.h", and their names are in the namespace `kit`.
"""
