#include "core/backends/mpi/window.h"

#include "core/backends/mpi/protocol.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HOME "/dev/shm"
#define WINDOW_BYTES (GMM_WINDOW_BERTHS * GMM_BERTH_BYTES)

/* Open MPI's own queues lie there too, and take their pages only as they are used. */
#define LEAST_ROOM ((guint64)32 << 20)

guint64 gmm_window_home(void) {
  struct stat folder;
  struct statvfs space;
  if (access(HOME, W_OK) != 0 || stat(HOME, &folder) != 0 || statvfs(HOME, &space) != 0 ||
      (guint64)space.f_bavail * space.f_frsize < LEAST_ROOM)
    return 0;
  return folder.st_dev;
}

static gboolean make_pair(MPI_Comm *pair, MPI_Comm world, int worker_rank) {
  MPI_Group all;
  MPI_Group two;
  MPI_Comm_group(world, &all);
  MPI_Group_incl(all, 2, (int[]){GMM_MPI_LEADER, worker_rank}, &two);
  int outcome = MPI_Comm_create_group(world, two, GMM_TAG_PAIRING, pair);
  MPI_Group_free(&two);
  MPI_Group_free(&all);
  return outcome == MPI_SUCCESS;
}

void gmm_window_open(GmmWindow *window, MPI_Comm world, int worker_rank) {
  if (!make_pair(&window->pair, world, worker_rank))
    return;
  MPI_Comm_set_errhandler(window->pair, MPI_ERRORS_RETURN);
  int rank = 0;
  MPI_Comm_rank(window->pair, &rank);
  void *own = NULL;
  if (MPI_Win_allocate_shared(rank == 0 ? WINDOW_BYTES : 0, 1, MPI_INFO_NULL, window->pair,
                              (void *)&own, &window->handle) != MPI_SUCCESS) {
    MPI_Comm_free(&window->pair);
    return;
  }
  MPI_Win_shared_query(window->handle, 0, &(MPI_Aint){0}, &(int){0}, (void *)&window->memory);
  /* A page that is first touched once the file system is full would kill the process. */
  if (rank == 0)
    memset(window->memory, 0, WINDOW_BYTES);
}

void gmm_window_close(GmmWindow *window) {
  if (!g_steal_pointer(&window->memory))
    return;
  MPI_Win_free(&window->handle);
  MPI_Comm_free(&window->pair);
}
