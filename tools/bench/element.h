/* Our elements as contenders. */
#pragma once

#include "tools/bench/race.h"

typedef struct {
  const char *label;    /* follows the element's name in the row's; may be NULL */
  GStrv variant;        /* more properties; not copied */
  const char *location; /* the matrix from this file, not from memory; not copied */
  gsize memory_limit;
  gboolean pinned; /* the frames are in the pool that the element offers */
  gboolean audio;
  gboolean one_buffer; /* for all of a step's frames; otherwise `batch` gathers them */
  guint burst;         /* see GmmFeed */
} GmmElementSpec;

const char *gmm_element_for_task(GmmTask task);

/* The row fails unless the element's `stats` name the race's back end. */
GmmContender *gmm_race_add_element(GmmRace *race, const GmmElementSpec *spec);
