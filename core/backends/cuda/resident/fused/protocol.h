/* What the host and a fused group of the resident kernel agree on.
 *
 * The host announces a request, and fills the wire with EMPTY. The input block empties the device's
 * copy and passes the request on, and the workers load their first columns. From then on each value
 * is its own signal: it has come when it is not EMPTY. So it crosses the bus in one trip, and from
 * block to block with no barrier. No result is posted before the start word has come, which is the
 * one point at which a request becomes certain to be done.
 *
 * A sensor's pixels are too many to be watched like that. The host says how many it has written to
 * the frame, and the workers fetch them. They then write to each other before the start word, so
 * the host drops no request that it has rung pixels for. */
#pragma once

#include "core/backends/cuda/kernels/rows.h"
#include "core/backends/front.h"
#include "core/backends/handover.h"

#define FUSED_SEGMENT_ROWS 64 /* at most */
#define FUSED_LINE_WORDS 16   /* a segment takes whole cache lines of its mailbox */
#define FUSED_WORD_BYTES 16   /* a run is made of such words of a row */
#define FUSED_MOST_WORDS ((1U << 24) - 1)
/* Of a worker's shared memory: each warp's sums and a segment's handover, twice. The rest holds
 * columns. */
#define FUSED_SUMS_BYTES 11264
#define FUSED_PIECE_PIXELS 4096 /* that a worker fetches at a time */

/* Where a request's values come from, and for a table, where they go. */
typedef enum {
  FUSED_VALUES, /* the wire holds them */
  FUSED_PIXELS, /* the wire holds pixels, which the input block calibrates */
  FUSED_SLOPES, /* the workers find them in the frame, and the wire brings the host a copy */
  FUSED_TABLE,  /* the wire holds a piece of a table, and nothing is multiplied */
} FusedKind;

/* Each word is read by itself, in no order with the others, so each bears its request's number. */
typedef union {
  struct {
    guint64 number : 16; /* only ever compared for equality, so it may wrap */
    guint64 product : 1;
    guint64 recurs : 1;
    guint64 hands_over : 1;
    guint64 kind : 2;
    guint64 : 11;
    /* The upper half tells whether what the chip holds is still right. */
    guint64 first_slot : 1, second_slot : 1;
    guint64 first_rows : 7,
        second_rows : 7; /* in a segment; the host's choice, as for its mailbox */
    guint64 loads : 16;  /* counts uploads */
  } head;
  struct {
    guint64 number : 16;
    guint64 first : 24, words : 24;
  } run;
  struct {
    guint64 number : 16;
    guint64 : 16;
    guint64 ratio : 32; /* a float's bits */
  } start;
  struct {
    guint64 number : 16;
    guint64 : 16;
    guint64 pixels : 32; /* of the frame, that are written */
  } progress;
  guint64 bits;
} FusedWord;

enum { FUSED_HEAD, FUSED_RUN, FUSED_SECOND_RUN, FUSED_START, FUSED_PROGRESS, FUSED_WORDS };

typedef struct {
  guint32 column, count;
  guint32 place; /* of its first value in `x` */
} FusedRun;

/* The rest of a request of any kind but FUSED_VALUES. If the request is dropped, the device may see
 * a mixture with the next one's, so each field must be harmless by itself. */
typedef struct {
  GmmFrontPart part;
  FusedRun runs[2];
  guint32 table_word; /* where a piece goes, in `all_tables` */
} FusedDetails;

/* The sums of a FUSED_SLOPES request. The second of each pair is only for a division by it. */
typedef enum {
  FUSED_SET_PIXELS,
  FUSED_SET_PIXEL_FLUX,
  FUSED_SET_POINTS,
  FUSED_SET_POINT_FLUX,
  FUSED_SETS
} FusedSet;

/* The words of the line that answers such a request, or says that a table's piece is there. The
 * last is repeated to fill the line. */
enum { FUSED_PIXEL_FLUX, FUSED_POINT_FLUX, FUSED_DARK_POINTS };

/* In device memory. */
typedef struct {
  guint64 words[FUSED_WORDS];
  guint64 ended; /* the launch whose input block has left; read with the words */
  guint64 unused[10];
  FusedDetails details;
} FusedInput;

typedef struct {
  CudaRows matrix;  /* in slot 0; without rows where there is no second product */
  char *other_slot; /* the data in slot 1 */
  float *x;         /* in device memory: the runs' words, one after another */
  guint32 *mailbox;
} FusedProduct;

/* In pinned memory. It changes only while the kernel is paused. */
typedef struct {
  FusedProduct products[2];
  FusedInput *input;
  guint32 *wire;           /* laid out like an `x` */
  float *handover;         /* its tables, one after another */
  guint32 segment_rows[2]; /* that the host will ask for */

  /* For a front. */
  FusedDetails *details; /* pinned, like the next two */
  guint32 *summary;
  void *frame;
  guint32 *all_tables, *tables[GMM_FRONT_TABLES];
  float *calibrated;
  void *sets;          /* each has 16 bytes for each worker */
  gsize sensor_pixels; /* 0 without a sensor */
} FusedPlan;
