#include "core/backends/mpi/rollcall.h"

#include <stdatomic.h>

/* Time in which this process did not run itself says nothing about the worker. */
#define LONGEST_ROUND (3 * GMM_ROLL_CALL_INTERVAL)

static gboolean has_answered(GmmWorker *worker, GmmAttendance *attendance) {
  gboolean done = FALSE;
  /* One test may not get through all that has arrived. */
  for (int i = 0; i < 16 && attendance->calling && !done; i++)
    gmm_link_test(worker, &attendance->call, &done, NULL, NULL);
  attendance->calling &= !done;
  return done;
}

void gmm_roll_call(GmmWorker *worker, GmmAttendance *attendance) {
  static const GmmOrder order = {.kind = GMM_ORDER_ROLL_CALL};
  gint64 now = g_get_monotonic_time();
  attendance->silence += MIN(now - attendance->last_round, LONGEST_ROUND);
  attendance->last_round = now;
  /* While results arrive, this thread keeps out of MPI and so out of the frames' way. */
  if (atomic_exchange(&worker->heard, FALSE) || worker->parts == 0) {
    attendance->silence = 0;
    return;
  }
  if (has_answered(worker, attendance))
    attendance->silence = 0;
  if (attendance->silence >= worker->hello.patience_ms * G_TIME_SPAN_MILLISECOND)
    gmm_link_break("MPI rank %d on %s has not answered for %u ms: it has died or stopped, or the "
                   "network has failed. Start the job again; if the host is only overloaded, raise "
                   "the worker's --patience",
                   worker->rank, worker->hello.host, worker->hello.patience_ms);
  else if (!attendance->calling)
    attendance->calling = gmm_link_start(worker, GMM_SEND_CONFIRMED, &order, sizeof order,
                                         GMM_TAG_ORDERS, &attendance->call, NULL);
}

void gmm_roll_call_end(GmmAttendance *attendance) {
  if (attendance->calling)
    MPI_Request_free(&attendance->call);
  attendance->calling = FALSE;
}
