"""The output of the preloaded library behind the mpi, openmp and trace collectors."""
