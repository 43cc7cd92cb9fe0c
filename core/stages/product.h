/* y = alpha · A · x + bias + beta · (the y before), or a solve, on an engine. Its tables are the
 * engine's matrix version. */
#pragma once

#include "core/engine/batch.h"
#include "core/stages/stage.h"

typedef struct {
  GmmStage stage;
  _Atomic double alpha, beta;
  _Atomic double fade; /* ms */
  GmmMatrix *matrix;   /* the first one, without its values */
  GmmEngine *engine;
  _Atomic guint64 recomputed;  /* frames on which a chain could not run ahead to this product */
  _Atomic guint64 from_pixels; /* frames whose front the device has done for it */
} GmmProduct;

/* It has no `process`: frames go through the engine's batches, which take any type and number. */
extern const GmmStageType gmm_product_stage;

/* Uploads the product's matrix, as gmm_engine_new() does. */
gboolean gmm_product_place(GmmProduct *product, GmmEngineSettings *settings, GmmArray *bias,
                           GError **error);

/* Refuse a matrix that cannot stand in for the first, and a bias that does not go with it. */
gboolean gmm_product_check_matrix(const GmmProduct *product, const GmmMatrix *matrix,
                                  GError **error);
gboolean gmm_product_check_bias(const GmmProduct *product, const GmmArray *bias, const char *name,
                                GError **error);
