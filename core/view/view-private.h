/* What the reduction of the values leaves for the drawing. */
#pragma once

#include "core/view/view.h"

#define GMM_VIEW_MAX_TRACES 8

/* The values that share a place in the picture. */
typedef union {
  GmmRange extremes; /* in a plot: of the finite ones */
  struct {
    double sum, count; /* in a heat map; NaN if any value is not finite */
  };
} GmmCell;

struct GmmView {
  int width, height;
  int unit; /* pixels in the thinnest line */
  GmmCell *cells;
  gsize cell_bytes;

  GmmShape shape;
  gboolean is_plot, is_signal, is_complex, is_gap;
  GmmBox box; /* where the values go */
  /* A plot has a row for each trace. A heat map's tiles count, with the spaces between them. */
  gsize columns, rows;
  gsize tiles, tiles_across;
  /* As many, or one for each pixel. A plot has a further row, empty where all values are finite. */
  int cell_columns, cell_rows;
  GmmRange data;
  gsize nans, infinities;
};

static inline GmmCell *gmm_view_row(const GmmView *view, gsize row) {
  return view->cells + row * (gsize)view->cell_columns;
}
