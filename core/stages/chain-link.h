/* A stage's place in a fused chain. */
#pragma once

#include "core/stages/stage.h"

typedef struct {
  GmmStage *stage;
  gsize inputs, outputs; /* values in a frame */
  float *output;         /* in the front: where the frame in hand goes */
} GmmChainLink;
