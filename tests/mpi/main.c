/* What only MPI can get wrong. The first rank of a job runs this, with GMM_TEST_WORKERS set. */
#include "tests/mpi/suite.h"

int main(int argc, char **argv) {
  gmm_test_init(&argc, &argv);
  add_stream_tests();
  add_fault_tests();
  return g_test_run();
}
