#pragma once

#include "tests/check/elements/fusing/twins.h"

void gmm_add_random_chain_tests(Suite *suite);
void gmm_add_chain_tests(Suite *suite);
void gmm_add_gathering_tests(Suite *suite);
void gmm_add_front_tests(Suite *suite);
void gmm_add_geometry_tests(Suite *suite);
