! Passes three messages round a ring, through the binding that -DF08 or -DMODULE chooses.
program ring
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  use perfwizard
  implicit none
#if !defined(F08) && !defined(MODULE)
  include "mpif.h"
#endif
  integer :: rank, ranks, step, total, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call perfwizard_begin("steps")
  do step = 1, 3
    call perfwizard_iteration()
    call exchange()
  end do
  call perfwizard_end("steps")
  total = 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (total /= ranks) error stop "wrong sum"
  call MPI_Finalize(error)

contains

  subroutine exchange()
    double precision :: edge(10)
    edge = rank
    call MPI_Sendrecv_replace(edge, 10, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 0, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    if (nint(edge(1)) /= mod(rank + ranks - 1, ranks)) error stop "wrong message"
  end subroutine
end program
