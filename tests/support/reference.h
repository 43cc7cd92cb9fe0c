/* The arithmetic of a trial, in plain loops. */
#pragma once

#include "tests/support/trial.h"

/* Draws the run's matrix and bias, and hands them to its element. */
void gmm_reference_draw(GmmRun *run);

/* Gives the size that y would have without cancellation: errors are relative to that. */
double gmm_reference_apply(GmmRun *run, const GmmNumber *x, GmmNumber *y);

gboolean gmm_trial_has_complex_matrix(const GmmTrial *trial);
gboolean gmm_trial_has_complex_frames(const GmmTrial *trial);
gboolean gmm_trial_is_double(const GmmTrial *trial);

/* The type that the element works in. */
const GmmTestFormat *gmm_trial_working_format(const GmmTrial *trial, gboolean is_complex);
