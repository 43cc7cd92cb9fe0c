#include "core/view/canvas.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT(sizeof(GmmColor) == 3);

void gmm_canvas_fill(const GmmCanvas *canvas, GmmBox box, GmmColor color) {
  int left = MAX(box.x, 0);
  int top = MAX(box.y, 0);
  int width = MIN(box.x + box.width, canvas->width) - left;
  int bottom = MIN(box.y + box.height, canvas->height);
  if (width <= 0 || bottom <= top)
    return;
  GmmColor *first = gmm_canvas_at(canvas, left, top);
  for (int x = 0; x < width; x++)
    first[x] = color;
  for (int y = top + 1; y < bottom; y++)
    memcpy(gmm_canvas_at(canvas, left, y), first, (gsize)width * sizeof color);
}

static guint8 mix(guint8 under, guint8 over, float cover) {
  return (guint8)((float)under + (float)(over - under) * cover);
}

void gmm_canvas_line(const GmmCanvas *canvas, GmmPoint from, GmmPoint to, float thickness,
                     GmmColor color) {
  float reach = (thickness + 1) / 2;
  int left = MAX((int)ceilf(MIN(from.x, to.x) - reach), 0);
  int right = MIN((int)(MAX(from.x, to.x) + reach), canvas->width - 1);
  int top = MAX((int)ceilf(MIN(from.y, to.y) - reach), 0);
  int bottom = MIN((int)(MAX(from.y, to.y) + reach), canvas->height - 1);
  GmmPoint run = {to.x - from.x, to.y - from.y};
  float inverse = 1 / MAX(run.x * run.x + run.y * run.y, 1e-6F);
  for (int y = top; y <= bottom; y++) {
    for (int x = left; x <= right; x++) {
      GmmPoint away = {(float)x - from.x, (float)y - from.y};
      float along = CLAMP((away.x * run.x + away.y * run.y) * inverse, 0, 1);
      away = (GmmPoint){away.x - along * run.x, away.y - along * run.y};
      float square = away.x * away.x + away.y * away.y;
      if (square >= reach * reach)
        continue;
      float cover = MIN(reach - sqrtf(square), 1);
      GmmColor *pixel = gmm_canvas_at(canvas, x, y);
      *pixel = (GmmColor){mix(pixel->red, color.red, cover), mix(pixel->green, color.green, cover),
                          mix(pixel->blue, color.blue, cover)};
    }
  }
}
