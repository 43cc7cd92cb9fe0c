/* The same elements twice, fused and unfused. Whatever is done to one is done to the other, and
 * every output of the two must agree. */
#pragma once

#include "tests/support/harness.h"

typedef struct {
  GmmHarness *sides[2]; /* fused, unfused */
  GmmDice dice;
  gsize width, height;
  guint slices;
  GmmType type; /* of the pixels; uint16 unless it is changed before the start */
  guint64 frames, outputs;
  double largest; /* of the outputs so far, which is what rounding errors in a state scale with */
  GPtrArray *watches;
} GmmTwins;

/* In gst-launch's syntax, with FUSE where a gpumatmul's properties end. */
GmmTwins *gmm_twins_new(const char *description, gsize width, gsize height, guint slices);
void gmm_twins_free(GmmTwins *twins);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmTwins, gmm_twins_free)

/* Of the fused side, or the other. Not a reference; NULL if there is none of that name. */
GstElement *gmm_twins_element(GmmTwins *twins, guint side, const char *name);

/* Each of these has taken effect by the next frame. */
void gmm_twins_set(GmmTwins *twins, const char *element, const char *property, const char *value);
void gmm_twins_set_floats(GmmTwins *twins, const char *element, const char *property, gsize rows,
                          gsize columns, const float *values);
void gmm_twins_set_random(GmmTwins *twins, const char *element, const char *property, gsize rows,
                          gsize columns, double middle, double spread);
void gmm_twins_emit(GmmTwins *twins, const char *element, const char *signal);

void gmm_twins_start(GmmTwins *twins);
void gmm_twins_start_new_stream(GmmTwins *twins);

typedef enum {
  GMM_WATCH_READS,        /* each buffer, in the probe */
  GMM_WATCH_KEEPS,        /* each buffer, and reads it after the frame */
  GMM_WATCH_KEEPS_MEMORY, /* the same, with only the buffer's memory */
  GMM_WATCH_WRITES,       /* into every third */
  GMM_WATCH_COPIES,       /* every third, and passes a changed copy on */
  GMM_WATCH_DROPS,        /* every third */
} GmmWatchKind;

/* Puts a probe after an element. What the two probes see must agree too. */
void gmm_twins_watch(GmmTwins *twins, const char *element, GmmWatchKind kind);

typedef struct {
  double brightness; /* 1 for the usual; 0 counts as 1 */
  guint gap, lost;   /* the number of a slice, from 1, that is flagged GAP or left out */
  guint odd_slice;   /* and of one in which a 32-bit word is replaced */
  guint32 odd_word, odd_bits;
  void (*between_slices)(GmmTwins *twins);
} GmmFrameOptions;

/* Sends a random frame, and compares what comes of it. */
void gmm_twins_send(GmmTwins *twins, GmmFrameOptions options);

/* A count in an element's `stats` on the fused side. The second compares all but `fused`'s own. */
guint64 gmm_twins_count(GmmTwins *twins, const char *element, const char *field);
void gmm_twins_compare_counts(GmmTwins *twins);

/* Makes the back end pause its resident kernel, which ends one launch and makes another. */
void gmm_twins_restart_kernel(GmmTwins *twins);
