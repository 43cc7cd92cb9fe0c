/* What the benchmark asks of the MPI module beyond its table. All of it concerns the first worker,
 * and needs the module to have counted its devices. */
#pragma once

#include <glib.h>

/* The shares of a part's jobs for which times are reported. */
#define GMM_MPI_SHARES                                                                             \
  { 0.5, 0.99, 0.999, 1 }
#define GMM_MPI_N_SHARES 4

typedef struct {
  const char *backend; /* the worker's */
  /* From holding a job's vectors to holding its results. */
  guint64 job_ns[GMM_MPI_N_SHARES];
} GmmWorkerTimes;

typedef struct {
  /* Of the part that was closed last. */
  GmmWorkerTimes (*last_times)(void);
  /* Bare round trips in plain blocking calls, which have no deadline. No part may be open. */
  gboolean (*begin_echo)(int bytes_out, int bytes_back, GError **error);
  gboolean (*echo)(const void *out, void *back, GError **error);
  void (*end_echo)(void);
} GmmMpiProbe;

const GmmMpiProbe *gmm_module_probe(void);
