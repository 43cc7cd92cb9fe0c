/* Tells a lost worker from a slow one. A worker takes the roll call on a thread that does no work,
 * so it answers however long a product or an upload lasts. */
#pragma once

#include "core/backends/mpi/link.h"

#define GMM_ROLL_CALL_INTERVAL (20 * G_TIME_SPAN_MILLISECOND)

/* Starts as zeros. */
typedef struct {
  gboolean calling;
  MPI_Request call;
  gint64 last_round, silence;
} GmmAttendance;

/* Due once in each interval. Breaks the link when the worker's patience has run out. */
void gmm_roll_call(GmmWorker *worker, GmmAttendance *attendance);

/* Before MPI ends. */
void gmm_roll_call_end(GmmAttendance *attendance);
