/* MPI's shared memory between the first rank and one worker on its host. A frame that lies there
 * needs only a message of a few bytes, where a long one takes a handshake and a system call. */
#pragma once

#include <glib.h>
#include <mpi.h>

/* Each part that is prepared takes a berth, if one is free and its vectors and results fit. */
#define GMM_WINDOW_BERTHS 4
#define GMM_BERTH_BYTES ((gsize)512 << 10)

typedef struct {
  char *memory; /* NULL while there is no window */
  MPI_Comm pair;
  MPI_Win handle;
} GmmWindow;

/* Tells apart the file systems that windows lie on; 0 where there is none with room. Open MPI hangs
 * if only one rank can make or open a window, so the two compare this first. */
guint64 gmm_window_home(void);

/* Both ranks call each of these, and they block until both have. Opening leaves no window where MPI
 * offers none. */
void gmm_window_open(GmmWindow *window, MPI_Comm world, int worker_rank);
void gmm_window_close(GmmWindow *window);
