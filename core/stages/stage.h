/* A stage is one operation on frames. Its settings are made into tables off the frame path, and
 * tables are replaced whole between two frames. Its numbers may change at any time, and its state
 * outlasts both. Each stage's own struct begins with GmmStage, and holds its numbers, as
 * `_Atomic double`, its counts and its state. */
#pragma once

#include "core/array/values.h"
#include "core/backends/front.h"
#include "core/base/spin.h"
#include "core/engine/forecast.h"
#include "core/stages/operand.h"

typedef struct GmmStage GmmStage;

/* A figure that a stage reports: an `_Atomic guint64` that starts at 0, or if it is measured, an
 * `_Atomic double` that starts as NaN. */
typedef struct {
  const char *name;
  gsize offset;
  gboolean measured;
} GmmStageCount;

/* How far a stage has come with a frame that is still arriving. The output is `blocks` equal runs,
 * such as x slopes and y slopes, and the first `ready` values of each are written. */
typedef struct {
  guint blocks;
  gsize ready;

  /* A stage with a `reference` may, if allowed, guess the frame's flux. `ratio` is set once the
   * frame is whole, and stays 0 if the guess was too far off. If it is set, the output of `process`
   * still needs gmm_stage_correct_guess(). */
  gboolean may_guess;
  float ratio;
} GmmProgress;

typedef struct {
  const void *data;
  gsize words;     /* 0 if the table is not used */
  guint64 version; /* its stage's `swaps` */
} GmmFrontSource;

typedef struct {
  GmmFront front;
  GmmFrontSource tables[GMM_FRONT_TABLES];
  const guint32 *needed; /* for each of a sensor's points: the pixels that complete all up to it */
  gboolean needs_whole_frame;
} GmmFrontDescription;

/* How a device stands in for a stage of a chain's front. Without a sensor, the stage still does its
 * own work too, while the device multiplies. With one, that would take too long. */
typedef struct {
  gboolean is_sensor;

  /* Adds what `process` would do now. FALSE if a device cannot do that. */
  gboolean (*describe)(const GmmStage *stage, GmmFrontDescription *description);

  /* Without a sensor: the `ratio` that `advance` would find for this whole frame, where that can be
   * told much sooner; otherwise 0. */
  float (*foresee_ratio)(const GmmStage *stage, const GmmValues *frame);

  /* With a sensor, in place of `process`. FALSE, with nothing changed, unless the frame is good. */
  gboolean (*conclude)(GmmStage *stage, const GmmFrontSummary *summary);

  /* Before a sensor: gives the output of a frame that has been concluded, if someone asks for it.
   */
  void (*recompute)(const GmmStage *stage, const GmmValues *frame, float *output);
} GmmFrontStageType;

typedef struct {
  gsize size, settings_size;
  const GmmStageCount *counts; /* up to one without a name */

  /* Keeps nothing of the settings. `output` comes as the frame's shape, and `warnings` takes a
   * sentence for each likely mistake. */
  gpointer (*new_tables)(gconstpointer settings, const GmmShape *frame, GmmShape *output,
                         GPtrArray *warnings, GError **error);
  GDestroyNotify free_tables;

  /* Optional. They make the state once the frames' shape is known, and free whatever was made. */
  gboolean (*open)(GmmStage *stage, const GmmShape *frame, GError **error);
  void (*close)(GmmStage *stage);

  /* `frame` is NULL for a GAP. FALSE makes the output a GAP. */
  gboolean (*process)(GmmStage *stage, const GmmValues *frame, float *output);

  /* Optional. The work that can wait until the output has left. The tables are still there, and
   * the frame is not. It may be called more than once for a frame. */
  void (*after_push)(GmmStage *stage);

  /* Optional, for a fused chain: draws what `process` will use into the cache. */
  void (*warm_up)(const GmmStage *stage);

  /* Optional, for a fused chain. The first `available` values of the frame have come: writes the
   * outputs that they complete, and moves `progress` on. If the frame arrives whole, `process`
   * follows with the same output, and need only do the rest. */
  void (*advance)(GmmStage *stage, const GmmValues *frame, gsize available, float *output);
  const GmmFrontStageType *front; /* comes with `advance`; its `describe` may always decline */

  /* Optional, for a fused chain: what is subtracted after dividing by the flux, or NULL if the
   * tables in use do not divide. */
  const float *(*reference)(const GmmStage *stage);

  /* Optional, for a fused chain: what `process` would do to a good frame now. It changes nothing.
   * A device runs ahead on this forecast, and its result is dropped if that proves wrong. */
  void (*describe)(GmmStage *stage, const GmmLinearStep *step);
} GmmStageType;

struct GmmStage {
  const GmmStageType *type;
  gpointer tables;      /* those in use */
  guint64 swaps;        /* how often they have been replaced */
  GmmProgress progress; /* zeros until `advance` has met the frame in hand */
};

static inline void gmm_stage_use(GmmStage *stage, gpointer tables) {
  stage->swaps += tables != stage->tables;
  stage->tables = tables;
}

/* For a stage's `warm_up`. */
static inline void gmm_array_warm_up(const GmmArray *array) {
  gmm_reclaim(array->data, gmm_shape_count(&array->shape) * gmm_type_size(array->type));
}

static inline GmmFrontSource gmm_stage_source(const GmmStage *stage, const GmmArray *table) {
  return table ? (GmmFrontSource){table->data, gmm_shape_count(&table->shape), stage->swaps}
               : (GmmFrontSource){0};
}

/* Turns each value v into ratio · v + (ratio − 1) · reference. */
void gmm_stage_correct_guess(const GmmStage *stage, float ratio, float *output, gsize count);

GmmStage *gmm_stage_new(const GmmStageType *type);
void gmm_stage_clear_counts(GmmStage *stage);
