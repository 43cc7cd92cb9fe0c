/* This process's membership of the MPI job. It begins on first use and lasts until the process
 * exits, or the application finalises MPI; the workers are then told to end. */
#pragma once

#include "core/backends/mpi/link.h"

/* Joins the job if need be. 0, with the reason, where that fails or the link is broken. */
int gmm_session_count_workers(GError **error);

/* Counted from 0, so that its rank is one more. */
GmmWorker *gmm_session_worker(int index);

/* Whether the application started MPI, and so may call it even after the link has broken. */
gboolean gmm_session_is_shared(void);
