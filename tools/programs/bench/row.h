/* One line of results. */
#pragma once

#include <glib.h>

#define GMM_MAX_TARGETS 5
#define GMM_N_QUANTILES 61

typedef enum {
  GMM_ROW_OK,
  GMM_ROW_SKIPPED,
  GMM_ROW_FAILED, /* it did not run to the end */
  GMM_ROW_WRONG,  /* its error is above its tolerance */
} GmmRowStatus;

typedef enum {
  GMM_FIGURE_P50, /* the times are in µs */
  GMM_FIGURE_P99,
  GMM_FIGURE_P999,
  GMM_FIGURE_MAX,
  GMM_FIGURE_ERROR,
  GMM_FIGURE_TOLERANCE,
  GMM_FIGURE_SAMPLES,
  GMM_FIGURE_RESIDUAL,
  GMM_FIGURE_THREADS,
  GMM_FIGURE_STREAMED_BYTES,
  GMM_FIGURE_HOST_BYTES,
  GMM_FIGURE_SWAPS,
  GMM_FIGURE_MISSES,      /* steps that took longer than the period */
  GMM_FIGURE_RECOMPUTED,  /* frames on which a fused chain could not run ahead */
  GMM_FIGURE_FROM_PIXELS, /* frames that a GPU has taken as raw pixels */
  GMM_FIGURE_GROWTH,
} GmmFigure;

#define GMM_N_FIGURES (GMM_FIGURE_GROWTH + 1)

typedef struct {
  GmmFigure figure;
  double limit;
  const char *rule; /* where the limit comes from */
} GmmTarget;

typedef struct {
  char *name;
  char *runner; /* as the element's `stats` name it */
  char *note;
  GmmRowStatus status;
  double figures[GMM_N_FIGURES];     /* NaN where not measured */
  double quantiles[GMM_N_QUANTILES]; /* in µs, where there are samples */
  GmmTarget targets[GMM_MAX_TARGETS];
  guint n_targets;
} GmmRow;

void gmm_row_init(GmmRow *row, const char *name);
void gmm_row_clear(GmmRow *row);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GmmRow, gmm_row_clear)

void gmm_row_conclude(GmmRow *row, GmmRowStatus status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The share of the steps that are no slower than quantile `index`: from 0 to 0.9999. */
double gmm_quantile_share(guint index);

/* Sorts the times, which are in ns, and takes the row's percentiles and quantiles from them. */
void gmm_row_set_times(GmmRow *row, gint64 *times, gsize count);

/* Counts the times that are longer than the period, unless that is 0. */
void gmm_row_set_misses(GmmRow *row, const gint64 *times, gsize count, gint64 period);

/* The row is wrong if the error is too large for a matrix in half, or else single, precision. */
void gmm_row_set_error(GmmRow *row, double error, gboolean half);

/* NaN for a row that is NULL or not in order, which cannot serve as a baseline. */
double gmm_row_figure(const GmmRow *row, GmmFigure figure);

/* Does nothing if the limit is NaN: its baseline is missing. */
void gmm_row_add_target(GmmRow *row, GmmFigure figure, double limit, const char *rule);
gboolean gmm_row_meets(const GmmRow *row, const GmmTarget *target);

/* Takes the candidate's figures if it is the fastest so far. */
void gmm_row_keep_best(GmmRow *best, const GmmRow *candidate);
