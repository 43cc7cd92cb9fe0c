/* The suite that every back end runs. It is one program, since loading cuBLAS takes a second. */
#pragma once

#include "tests/support/trial.h"

void gmm_add_product_tests(void);

#define GMM_RUN_TRIALS(backend, trials)                                                            \
  for (gsize trial_index = 0; trial_index < G_N_ELEMENTS(trials); trial_index++)                   \
  gmm_trial_run(backend, &(trials)[trial_index])
