/* Has every back end do a chain's front, by taking the place of gmm_backend_get(). A GPU then does
 * so for small frames too. The CPU gets plain code for it, so that the host's side is tested
 * without a GPU; that fails the case for any call that breaks the rules of core/backends/fused.h.
 */
#pragma once

#include <glib.h>

/* For the elements that are started from now on. */
void gmm_simulate_front(gboolean simulates);

/* The next wait for a summary fails with these words. */
#define GMM_SUMMARY_FAILURE "the summary was made to fail"
void gmm_fail_next_summary(void);
