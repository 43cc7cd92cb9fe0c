/* Lets the CPU back end do a chain's front as a GPU does, so that the host's side of that is tested
 * without one. It takes the place of gmm_backend_get(), and fails the case for any call that breaks
 * the rules of core/backends/fused.h. */
#pragma once

#include <glib.h>

/* For the elements that are started from now on. */
void gmm_simulate_front(gboolean simulates);
