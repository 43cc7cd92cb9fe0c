#include "tests/check/elements/fusing/suite.h"

static Suite *fusing_suite(void) {
  Suite *suite = suite_create("fusing");
  gmm_add_gathering_tests(suite);
  gmm_add_chain_tests(suite);
  gmm_add_front_tests(suite);
  gmm_add_geometry_tests(suite);
  gmm_add_random_chain_tests(suite);
  return suite;
}

GMM_CHECK_MAIN(fusing)
