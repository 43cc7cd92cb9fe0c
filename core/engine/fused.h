/* The frame path of one or two engines in a fused chain, in place of their batches.
 *
 * The first product takes a frame in requests, each for some of its columns. The device goes on
 * from the last one to the second product, by a forecast of the steps in between. That result is
 * used only if the second product's input turns out as forecast; otherwise it is computed again. */
#pragma once

#include "core/engine/engine.h"
#include "core/engine/forecast.h"

typedef struct GmmFused GmmFused;

/* Why an engine cannot be fused, or not as the product after `first`; NULL if it can. */
const char *gmm_fused_objection(const GmmEngine *engine, const GmmEngine *first);

/* Whether the engine's device can do such a front, and gains by it. */
gboolean gmm_fused_takes_front(const GmmEngine *engine, GmmFrontSize front, guint slices);

/* Both are prepared, and stay so while it lasts. `second` may be NULL. */
GmmFused *gmm_fused_new(GmmEngine *first, GmmEngine *second, GmmFrontSize front, GError **error);
void gmm_fused_free(GmmFused *self);

/* Between two frames: multiplies the vector that a ratio other than 1 refers to. FALSE also, and
 * without an error, if the result is not finite. */
gboolean gmm_fused_set_reference(GmmFused *self, const float *reference, GError **error);

/* Between two frames, too. */
gboolean gmm_fused_load_table(GmmFused *self, GmmFrontTable table, GmmBand piece, const void *words,
                              GError **error);

/* What a request is for. With a `part`, the device makes the runs' values from pixels. */
typedef struct {
  GmmBand runs[GMM_RUNS];
  const GmmFrontPart *part;
} GmmColumns;

/* Announces a request before the last, starts it once it is sent, and adds its sums to the frame's.
 * The third is due before the next announcement, and does nothing if no part is under way. */
void gmm_fused_announce_part(GmmFused *self, const GmmColumns *columns);
gboolean gmm_fused_start_part(GmmFused *self, GError **error);
gboolean gmm_fused_add_part(GmmFused *self, GError **error);

/* The last request: a forecast with the first product's epilogue in it, for the caller to complete,
 * and then the announcement. Without the first call, the second product does not follow. `recurs`
 * says that frames usually end with these columns. */
const GmmForecast *gmm_fused_forecast(GmmFused *self, GmmAlphaBeta gains);
void gmm_fused_announce_last(GmmFused *self, const GmmColumns *columns, gboolean recurs);

/* Whether that very request is announced, with the matrix now in use, and nothing is sent yet. */
gboolean gmm_fused_expects(const GmmFused *self, const GmmColumns *columns);

/* Asks the device's other work, such as a restart or an upload, to keep out of the way. */
void gmm_fused_set_busy(GmmFused *self, gboolean busy);

/* Sends `columns` of the announced request, from the values at index `first` on. */
void gmm_fused_send(GmmFused *self, GmmBand columns, const GmmValues *values, gsize first);
void gmm_fused_start(GmmFused *self, float ratio);

/* In place of gmm_fused_send(), as GmmFrontBackend has it. */
gboolean gmm_fused_send_pixels(GmmFused *self, gsize first, const GmmValues *values);

/* With a sensor, once the last request is started. The pixels and slopes of the whole frame stay
 * until the next is sent. */
const GmmFrontSummary *gmm_fused_take_summary(GmmFused *self, GError **error);
const void *gmm_fused_pixels(const GmmFused *self);
const float *gmm_fused_slopes(const GmmFused *self);

/* Each gives a product's output, as gmm_batch_take() does. */
gboolean gmm_fused_take_first(GmmFused *self, GmmAlphaBeta gains, float *output, GError **error);
gboolean gmm_fused_take_second(GmmFused *self, const GmmValues *input, GmmAlphaBeta gains,
                               float *output, gboolean *ran_ahead, GError **error);

/* Once a frame's results have gone out, or it is given up. Drops what has been added up. */
gboolean gmm_fused_end(GmmFused *self, GError **error);
