/* Sends a fused group raw pixels and their tables. It makes no call into CUDA. */
#include "core/backends/cuda/kernels/mailbox.h"
#include "core/backends/cuda/resident/fused/parts.h"
#include "core/base/spin.h"

#include <string.h>

/* A sensor costs the device about 10 µs whatever its size, in which the host does about this many.
 */
#define LEAST_SENSOR_PIXELS 30000

/* That are converted at a time for the wire: few, so that the first are soon on their way. */
#define WIRE_PIXELS 1024

static cudaError_t poll_summary(gpointer data) {
  FusedParts *self = data;
  return gmm_mailbox_collect(self->plan->summary, FUSED_LINE_WORDS, self->sums)
             ? cudaSuccess
             : gmm_cuda_fused_not_ready(self);
}

static cudaError_t poll_slopes(gpointer data) {
  const FusedParts *self = data;
  return gmm_mailbox_is_full(self->plan->wire, self->wire_values) ? cudaSuccess
                                                                  : gmm_cuda_fused_not_ready(self);
}

static gboolean wait_for_summary(GmmFusedParts *base, GmmFrontSummary *summary, gint64 deadline,
                                 GError **error) {
  FusedParts *self = (FusedParts *)base;
  if (!gmm_cuda_await_job(self->parts[0], poll_summary, self, deadline, error) ||
      !gmm_cuda_await_job(self->parts[0], poll_slopes, self, deadline, error))
    return FALSE;
  for (const FusedRun *run = self->details.runs; run < self->details.runs + GMM_RUNS; run++)
    memcpy(base->slopes + run->column, self->plan->wire + run->place, run->count * sizeof(float));
  guint32 dark;
  memcpy(&dark, &self->sums[FUSED_DARK_POINTS], sizeof dark);
  *summary = (GmmFrontSummary){self->sums[FUSED_PIXEL_FLUX], self->sums[FUSED_POINT_FLUX], dark};
  return TRUE;
}

static gboolean load_table(GmmFusedParts *base, GmmFrontTable table, GmmBand piece,
                           const void *words, gint64 deadline, GError **error) {
  FusedParts *self = (FusedParts *)base;
  gsize unit = gmm_cuda_values_in_word(gmm_cuda_fused_matrix(self, 0));
  gsize padded = gmm_round_up(piece.count, unit);
  gmm_mailbox_post(self->plan->wire, words, piece.count);
  memset(self->plan->wire + piece.count, 0, (padded - piece.count) * sizeof(guint32));
  self->details = (FusedDetails){
      .table_word = (guint32)(self->plan->tables[table] + piece.first - self->plan->all_tables)};
  gmm_cuda_announce_fused(self, FUSED_TABLE, &(GmmRequest){0},
                          (FusedWord[GMM_RUNS]){{.run = {.words = padded / unit}}});
  gmm_cuda_fused.start(base, 1);
  return gmm_cuda_await_job(self->parts[0], poll_summary, self, deadline, error);
}

/* A word is its own signal, so each is put together before it is written. */
static gboolean send_on_wire(const FusedParts *self, const GmmValues *values) {
  GmmType type = self->details.part.front.type;
  gsize size = gmm_type_size(type);
  gsize before = self->details.runs[0].place;
  gboolean intact = TRUE;
  for (gsize place = 0; place < self->wire_values; place += WIRE_PIXELS) {
    _Alignas(GMM_CACHE_LINE) char pixels[WIRE_PIXELS * sizeof(float)];
    gsize count = MIN(WIRE_PIXELS, self->wire_values - place);
    gsize from = MAX(place, before);
    gsize to = MIN(place + count, before + values->count);
    if (to - from < count)
      memset(pixels, 0, count * size);
    gmm_values_read(values, from - before, to - from, type, pixels + (from - place) * size);
    intact &= gmm_mailbox_post(self->plan->wire + place * size / sizeof(guint32), pixels,
                               count * size / sizeof(guint32));
  }
  return intact;
}

/* A piece is rung for as soon as a worker can fetch it whole. */
static void send_to_frame(const FusedParts *self, gsize first, const GmmValues *values) {
  const GmmFrontPart *part = &self->details.part;
  gsize size = gmm_type_size(part->front.type);
  gsize origin = (gsize)part->first_pixel / 4 * 4;
  gboolean as_sent = gmm_values_are_plain(values, part->front.type);
  gsize all = values->count;
  if (as_sent)
    gmm_fetch_from_afar(values->data, 0, MIN(all, FUSED_PIECE_PIXELS) * size);
  for (gsize done = 0; done < all;) {
    gsize count =
        MIN(all - done, FUSED_PIECE_PIXELS - (first + done - origin) % FUSED_PIECE_PIXELS);
    if (as_sent)
      gmm_fetch_from_afar(values->data, (ptrdiff_t)((done + count) * size),
                          MIN(all - done - count, FUSED_PIECE_PIXELS) * size);
    gmm_values_read(values, done, count, part->front.type,
                    (char *)self->plan->frame + (first + done) * size);
    done += count;
    gmm_cuda_fused_ring(
        self, FUSED_PROGRESS,
        (FusedWord){.progress = {.number = self->head.head.number, .pixels = first + done}});
  }
}

static gboolean send_pixels(GmmFusedParts *base, gsize first, const GmmValues *values) {
  const FusedParts *self = (FusedParts *)base;
  if (!self->details.part.front.has_sensor)
    return send_on_wire(self, values);
  send_to_frame(self, first, values);
  return TRUE;
}

const GmmFrontBackend gmm_cuda_front = {LEAST_SENSOR_PIXELS, load_table, send_pixels,
                                        wait_for_summary};
