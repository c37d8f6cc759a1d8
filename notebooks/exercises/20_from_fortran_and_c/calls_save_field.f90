module memory
  use, intrinsic :: iso_c_binding
  real(c_float), bind(C) :: array(4, 3)
end module

program caller
  use memory
  use saving, only: save_field
  character(12) :: name = "sea level"
  integer :: status = 0, i
  array = reshape([(i, i = 1, 12)], [4, 3])
  call save_field(name, array, status)
  call save_field(name(1:3), array(2:3, :), status)
  call save_field("wind", array(:, 2:3), status)
  call save_field(repeat("long", 80), array(4:1:-3, ::2), status)
  call save_field("", array(:, 3:2), status)
  print '(i0)', status
end program
