#include "core/stages/device-front.h"

/* Pieces of tables that are loaded after one frame. */
#define PIECES_AT_ONCE 2

struct GmmDeviceFront {
  const GmmChainLink *links;
  guint count;
  gsize pixels, slice_pixels;
  GmmFused *fused;
  GmmType type;
  GmmFrontDescription description;
  struct {
    guint64 version;
    gsize words;
  } loaded[GMM_FRONT_TABLES];
  GmmFrontPart part;
};

GmmFrontSize gmm_device_front_size(const GmmChainLink *links, guint count) {
  if (count == 0 || count > 2)
    return (GmmFrontSize){0};
  gboolean has_sensor = links[count - 1].stage->type->front->is_sensor;
  if (count == 2 && (!has_sensor || links[0].stage->type->front->is_sensor))
    return (GmmFrontSize){0};
  return (GmmFrontSize){links[0].inputs, has_sensor ? links[count - 1].outputs / 2 : 0};
}

GmmDeviceFront *gmm_device_front_new(const GmmChainLink *links, guint count, guint slices,
                                     GmmFused *fused) {
  GmmDeviceFront self = {.links = links,
                         .count = count,
                         .pixels = links[0].inputs,
                         .slice_pixels = links[0].inputs / slices,
                         .fused = fused};
  return g_memdup2(&self, sizeof self);
}

static gboolean describe(GmmDeviceFront *self) {
  self->description = (GmmFrontDescription){.front = {.type = self->type, .guess = 1}};
  for (guint i = 0; i < self->count; i++) {
    GmmStage *stage = self->links[i].stage;
    if (!stage->tables || !stage->type->front->describe(stage, &self->description))
      return FALSE;
  }
  return TRUE;
}

static gsize words_loaded(const GmmDeviceFront *self, GmmFrontTable table) {
  return self->loaded[table].version == self->description.tables[table].version
             ? self->loaded[table].words
             : 0;
}

/* GMM_FRONT_TABLES if the device has them all. */
static GmmFrontTable first_lacking(const GmmDeviceFront *self) {
  GmmFrontTable table = 0;
  while (table < GMM_FRONT_TABLES &&
         words_loaded(self, table) == self->description.tables[table].words)
    table++;
  return table;
}

gboolean gmm_device_front_load(GmmDeviceFront *self, GError **error) {
  if (!describe(self))
    return TRUE;
  for (gsize budget = (gsize)PIECES_AT_ONCE * GMM_TABLE_PIECE; budget > 0;) {
    GmmFrontTable table = first_lacking(self);
    if (G_LIKELY(table == GMM_FRONT_TABLES))
      break;
    const GmmFrontSource *source = &self->description.tables[table];
    gsize first = words_loaded(self, table);
    GmmBand piece = {first, MIN(GMM_TABLE_PIECE, source->words - first)};
    if (!gmm_fused_load_table(self->fused, table, piece, (const guint32 *)source->data + first,
                              error))
      return FALSE;
    self->loaded[table].version = source->version;
    self->loaded[table].words = first + piece.count;
    budget -= MIN(budget, piece.count);
  }
  return TRUE;
}

/* Cameras' usual types cross the bus as they are. */
static GmmType type_to_send(const GmmEncoding *encoding) {
  GmmType type = gmm_encoding_exact_type(encoding);
  return type == GMM_UINT8 || type == GMM_UINT16 ? type : GMM_FLOAT32;
}

gboolean gmm_device_front_begin(GmmDeviceFront *self, const GmmEncoding *encoding) {
  if (encoding)
    self->type = type_to_send(encoding);
  if (!describe(self) || first_lacking(self) < GMM_FRONT_TABLES)
    return FALSE;
  self->part = (GmmFrontPart){.front = self->description.front};
  return self->part.front.guess > 0;
}

/* Of a frame that is not yet whole. One point is kept back, since the second product follows from
 * the last request. */
static gsize points_ready(const GmmDeviceFront *self, gsize available) {
  const GmmFrontDescription *description = &self->description;
  if (!description->front.has_sensor)
    return available;
  gsize least = 0;
  gsize most = description->needs_whole_frame ? 0 : description->front.points - 1;
  while (least < most) {
    gsize middle = (least + most) / 2;
    if (description->needed[middle] <= available)
      least = middle + 1;
    else
      most = middle;
  }
  return least;
}

const GmmFrontPart *gmm_device_front_next(GmmDeviceFront *self) {
  GmmFrontPart *part = &self->part;
  gsize points = part->front.has_sensor ? part->front.points : self->pixels;
  part->first_pixel = part->end_pixel;
  part->first_point = part->end_point;
  while (part->end_point == part->first_point) {
    part->end_pixel += (guint32)self->slice_pixels;
    part->end_point =
        (guint32)(part->end_pixel < self->pixels ? points_ready(self, part->end_pixel) : points);
  }
  return part;
}

GmmType gmm_device_front_type(const GmmDeviceFront *self) {
  return self->type;
}
