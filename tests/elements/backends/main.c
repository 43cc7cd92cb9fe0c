#include "tests/elements/backends/suite.h"

int main(int argc, char **argv) {
  gmm_test_init(&argc, &argv);
  gmm_add_product_tests();
  return g_test_run();
}
