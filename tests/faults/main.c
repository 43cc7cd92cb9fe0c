#include "tests/faults/suite.h"

int main(int argc, char **argv) {
  gmm_test_init(&argc, &argv);
  gmm_add_injection_cases();
  return g_test_run();
}
