#include "tools/bench/row.h"

#include <math.h>

void gmm_row_init(GmmRow *row, const char *name) {
  *row = (GmmRow){.name = g_strdup(name)};
  for (guint i = 0; i < GMM_N_FIGURES; i++)
    row->figures[i] = NAN;
}

void gmm_row_clear(GmmRow *row) {
  g_free(row->name);
  g_free(row->runner);
  g_free(row->note);
}

void gmm_row_conclude(GmmRow *row, GmmRowStatus status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_free(row->note);
  row->note = g_strdup_vprintf(format, arguments);
  row->status = status;
  va_end(arguments);
}

double gmm_row_figure(const GmmRow *row, GmmFigure figure) {
  return row && row->status == GMM_ROW_OK ? row->figures[figure] : NAN;
}

void gmm_row_add_target(GmmRow *row, GmmFigure figure, double limit, const char *rule) {
  g_assert(row->n_targets < GMM_MAX_TARGETS);
  if (!isnan(limit) && !isnan(row->figures[figure]))
    row->targets[row->n_targets++] = (GmmTarget){figure, limit, rule};
}

gboolean gmm_row_meets(const GmmRow *row, const GmmTarget *target) {
  return gmm_row_figure(row, target->figure) <= target->limit;
}

void gmm_row_keep_best(GmmRow *best, const GmmRow *candidate) {
  double p50 = gmm_row_figure(candidate, GMM_FIGURE_P50);
  if (isnan(p50) || p50 >= gmm_row_figure(best, GMM_FIGURE_P50))
    return;
  for (guint i = 0; i < GMM_N_FIGURES; i++)
    best->figures[i] = candidate->figures[i];
  gmm_row_conclude(best, GMM_ROW_OK, "%s", candidate->name);
}
