#include "core/backends/mpi/probe.h"

#include "core/backends/mpi/part.h"
#include "core/error.h"

#include <string.h>

static GMutex lock;
static GmmWorkerTimes times;
static GmmOrder echoing;

void gmm_mpi_note_times(const GmmWorker *worker, const GmmAnswer *answer) {
  if (worker != gmm_session_worker(0))
    return;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  times.backend = g_intern_string(answer->backend);
  memcpy(times.job_ns, answer->job_ns, sizeof times.job_ns);
}

static GmmWorkerTimes last_times(void) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  return times;
}

static gboolean check(int outcome, GError **error) {
  return outcome == MPI_SUCCESS || gmm_fail(error, GMM_ERROR_DEVICE, "MPI error %d", outcome);
}

static int send_bare(const void *memory, int bytes, int tag) {
  return MPI_Send(memory, bytes, MPI_BYTE, gmm_session_worker(0)->rank, tag,
                  gmm_link_communicator());
}

static gboolean begin_echo(int bytes_out, int bytes_back, GError **error) {
  echoing = (GmmOrder){.kind = GMM_ORDER_ECHO, .echo_in = bytes_out, .echo_out = bytes_back};
  return gmm_link_check(error) && check(send_bare(&echoing, sizeof echoing, GMM_TAG_ORDERS), error);
}

static gboolean echo(const void *out, void *back, GError **error) {
  return check(send_bare(out, echoing.echo_in, GMM_TAG_ECHO), error) &&
         check(MPI_Recv(back, echoing.echo_out, MPI_BYTE, gmm_session_worker(0)->rank, GMM_TAG_ECHO,
                        gmm_link_communicator(), MPI_STATUS_IGNORE),
               error);
}

static void end_echo(void) {
  send_bare(NULL, 0, GMM_TAG_ECHO);
}

__attribute__((visibility("default"))) const GmmMpiProbe *gmm_module_probe(void) {
  static const GmmMpiProbe probe = {last_times, begin_echo, echo, end_echo};
  return &probe;
}
