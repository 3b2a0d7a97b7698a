! The marks of perfwizard.h for Fortran. Compile this file with your program and `use perfwizard`.
! There is no library to link (a glibc older than 2.34 needs -ldl).
module perfwizard
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: perfwizard_begin, perfwizard_end, perfwizard_iteration, perfwizard_on, perfwizard_off

  interface
    function dlsym(handle, symbol) bind(c, name="dlsym")
      import :: c_ptr, c_funptr, c_char
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: symbol(*)
      type(c_funptr) :: dlsym
    end function
  end interface

  abstract interface
    subroutine hook_type(what, name, length, file, line) bind(c)
      import :: c_int, c_char, c_ptr
      integer(c_int), value :: what, length, line
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: file
    end subroutine
  end interface

  type(c_funptr), save :: address = c_null_funptr
  logical, save :: searched = .false.

contains

  recursive subroutine perfwizard_mark(what, name)
    integer, intent(in) :: what
    character(*), intent(in) :: name
    procedure(hook_type), pointer :: hook
    if (.not. searched) then
      address = dlsym(c_null_ptr, "perfwizard_mark_v1" // c_null_char)
      searched = .true.
    end if
    if (.not. c_associated(address)) return
    call c_f_procpointer(address, hook)
    call hook(int(what, c_int), name, int(len_trim(name), c_int), c_null_ptr, 0_c_int)
  end subroutine

  recursive subroutine perfwizard_begin(name)
    character(*), intent(in) :: name
    call perfwizard_mark(1, name)
  end subroutine

  recursive subroutine perfwizard_end(name)
    character(*), intent(in) :: name
    call perfwizard_mark(2, name)
  end subroutine

  recursive subroutine perfwizard_iteration()
    call perfwizard_mark(3, "")
  end subroutine

  recursive subroutine perfwizard_on(collector)
    character(*), intent(in) :: collector
    call perfwizard_mark(4, collector)
  end subroutine

  recursive subroutine perfwizard_off(collector)
    character(*), intent(in) :: collector
    call perfwizard_mark(5, collector)
  end subroutine

end module
