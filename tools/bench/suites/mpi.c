/* A frame through an MPI worker, against the worker's own time and a bare round trip. */
#include "core/backends/launch.h"
#include "core/backends/mpi/probe.h"
#include "core/backends/registry.h"
#include "core/error.h"
#include "tools/bench/element.h"
#include "tools/bench/suites/suite.h"

#define STEPS 5000
#define MARGIN_US 5

/* The target is for this size alone. */
static const GmmSize sizes[] = {{1200, 14400}, {0, 0}};

static const GmmMpiProbe *probe;
static int workers;

static gboolean begin_echo(GmmContender *self, GError **error) {
  GmmSize size = self->problem->size;
  if (MAX(size.inputs, size.outputs) > G_MAXINT / sizeof(float))
    return gmm_fail(error, GMM_ERROR_SETTINGS, "a frame does not fit in one MPI message");
  return probe->begin_echo((int)(size.inputs * sizeof(float)), (int)(size.outputs * sizeof(float)),
                           error);
}

static gboolean echo(GmmContender *self, GmmStep *step, GError **error) {
  return probe->echo(step->x, step->y, error);
}

static gboolean end_echo(GmmContender *self, GError **error) {
  probe->end_echo();
  return TRUE;
}

static const GmmContenderOps echo_ops = {.enter = begin_echo, .step = echo, .leave = end_echo};

static void fill_own_time(GmmRow *row, const GmmRow *element) {
  GmmWorkerTimes times = probe->last_times();
  if (element->status == GMM_ROW_FAILED) {
    gmm_row_conclude(row, GMM_ROW_SKIPPED, "the element failed");
    return;
  }
  for (guint i = 0; i < GMM_MPI_N_SHARES; i++)
    row->figures[GMM_FIGURE_P50 + i] = (double)times.job_ns[i] / 1000;
  gmm_row_conclude(row, GMM_ROW_OK, "on %s, in the frames below and their warm-up", times.backend);
}

/* Each contender runs alone, since a worker's thread spins for a while after its last frame. */
static void measure(GmmRace *race) {
  static char *first[] = {"devices=0", NULL};
  static char *by_outputs[] = {"devices=all", "partition=outputs", NULL};
  static char *by_inputs[] = {"devices=all", "partition=inputs", NULL};
  GmmContender *bare = gmm_race_add(race, "bare MPI round trip", &echo_ops, NULL, 0);
  bare->gives_no_result = TRUE;
  GmmRow *own = gmm_race_add_row(race, "worker's own time");
  if (workers > 1) {
    gmm_race_add_element(race, &(GmmElementSpec){.variant = by_outputs})->mode.resident = TRUE;
    gmm_race_add_element(race, &(GmmElementSpec){.variant = by_inputs})->mode.resident = TRUE;
  }
  /* Last, so that the worker's times are of this one. */
  GmmContender *element = gmm_race_add_element(race, &(GmmElementSpec){.variant = first});
  element->mode.resident = TRUE;
  gmm_race_run(race);
  fill_own_time(own, &element->row);
  if (race->problem->size.outputs != sizes[0].outputs ||
      race->problem->size.inputs != sizes[0].inputs)
    return;
  gmm_row_add_target(&element->row, GMM_FIGURE_P50,
                     gmm_row_figure(own, GMM_FIGURE_P50) +
                         gmm_row_figure(&bare->row, GMM_FIGURE_P50) + MARGIN_US,
                     "the worker's own time + the bare round trip + 5 µs");
}

static gboolean find_workers(GError **error) {
  const GmmBackend *backend = gmm_backend_get(GMM_BACKEND_MPI, NULL, error);
  const GmmMpiProbe *(*get_probe)(void) = NULL;
  if (!backend || !gmm_backend_symbol(backend, "gmm_module_probe", (gpointer *)&get_probe, error))
    return FALSE;
  probe = get_probe();
  workers = backend->count_devices(NULL);
  return TRUE;
}

static void run(const GmmBench *bench, const GmmSize *chosen, guint n_sizes) {
  g_autoptr(GError) error = NULL;
  if (!find_workers(&error)) {
    gmm_report_section(bench->report, &(GmmSection){.suite = "mpi"});
    gmm_report_absence(bench->report, "all rows",
                       gmm_launch_check(NULL) ? GMM_ROW_FAILED : GMM_ROW_SKIPPED, error->message);
    return;
  }
  GmmBench on_workers = *bench;
  GmmSuite races = {
      .name = "mpi", .step = "frame", .step_frames = 1, .cpu_steps = STEPS, .measure = measure};
  on_workers.backends[0] = "mpi";
  on_workers.backends[1] = NULL;
  gmm_suite_run_races(&on_workers, &races, chosen, n_sizes);
}

static gboolean check(const GmmOptions *options, GError **error) {
  return !g_strv_contains((const char *const *)options->suites, "mpi") || gmm_launch_check(NULL) ||
         gmm_fail(error, GMM_ERROR_SETTINGS,
                  "the mpi suite needs workers: mpirun --bind-to none -n 1 gpumatmul-bench "
                  "--suite=mpi : -n 1 gpumatmul-worker");
}

const GmmSuite gmm_mpi_suite = {.name = "mpi", .sizes = sizes, .run = run, .check = check};
