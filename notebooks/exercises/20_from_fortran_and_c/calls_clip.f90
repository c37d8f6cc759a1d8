program caller
  use, intrinsic :: iso_c_binding
  use clipping, only: clip
  real(c_float) :: x(4) = [1, 5, 2, 7]
  integer(c_int64_t) :: changed = -1
  integer :: status
  status = clip(x, 4_c_int64_t, 3.0_c_double, changed)
  print '(*(i0, 1x))', status, changed, nint(x)
end program
