/* Drawing on 8-bit RGB pixels. Whatever falls outside the canvas is left out. */
#pragma once

#include <glib.h>

typedef struct {
  guint8 red, green, blue;
} GmmColor;

typedef struct {
  int x, y, width, height;
} GmmBox;

/* A pixel's centre has whole coordinates. */
typedef struct {
  float x, y;
} GmmPoint;

typedef struct {
  guint8 *pixels;
  int width, height;
  gsize stride;
} GmmCanvas;

static inline GmmColor *gmm_canvas_at(const GmmCanvas *canvas, int x, int y) {
  return (GmmColor *)(canvas->pixels + (gsize)y * canvas->stride) + x;
}

void gmm_canvas_fill(const GmmCanvas *canvas, GmmBox box, GmmColor color);

/* Smooth, with round ends: from a point to itself it is a dot. */
void gmm_canvas_line(const GmmCanvas *canvas, GmmPoint from, GmmPoint to, float thickness,
                     GmmColor color);
