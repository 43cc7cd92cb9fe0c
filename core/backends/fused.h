/* What a back end does for a fused chain: a resident product that takes its vector a few columns at
 * a time, and perhaps a second that follows from it without the host. The device keeps none of a
 * loop's state, so any request can be done again. */
#pragma once

#include "core/array/partition.h"
#include "core/array/values.h"
#include "core/backends/front.h"
#include "core/backends/handover.h"

/* The x slopes and the y slopes of some subapertures are two runs of columns. */
#define GMM_RUNS 2

/* The most words of a table that are loaded at a time. */
#define GMM_TABLE_PIECE 16384

typedef struct GmmPart GmmPart;

/* Each back end's own starts with this. */
typedef struct {
  GmmHandover handover; /* the engine's to write, except from `announce` to the last `wait` */
  const void *frame;    /* with a sensor: the pixels that have been sent, in the front's type */
  float *slopes;        /* and those of the requests whose summary has come */
} GmmFusedParts;

typedef struct {
  guint product; /* 0 for the first, 1 for the second alone */
  guint slots[2];
  GmmBand runs[GMM_RUNS]; /* in order; only the first is never empty. None leaves its slice */
  gboolean recurs;        /* in every frame, so that its columns are worth keeping on the chip */
  gboolean hands_over;    /* the second product follows */
  gboolean from_pixels;   /* the device makes the runs' values, as `part` says */
  GmmFrontPart part;
} GmmRequest;

/* For a device that can do a chain's front. */
typedef struct {
  gsize least_sensor_pixels; /* in a slice; the host finds the slopes of fewer sooner */

  /* Takes the place of a request, and waits. Pieces start at multiples of GMM_TABLE_PIECE. */
  gboolean (*load_table)(GmmFusedParts *parts, GmmFrontTable table, GmmBand piece,
                         const void *words, gint64 deadline, GError **error);

  /* In place of `send`: the frame's values from pixel `first` on. Without a sensor they come all at
   * once, and FALSE says that the request must be dropped. With one they come in order, and from
   * then on the request must be started and waited for, even if not all have come. */
  gboolean (*send_pixels)(GmmFusedParts *parts, gsize first, const GmmValues *values);

  /* Due once for each started request with a sensor. */
  gboolean (*wait_for_summary)(GmmFusedParts *parts, GmmFrontSummary *summary, gint64 deadline,
                               GError **error);
} GmmFrontBackend;

typedef struct {
  gboolean works_alone;         /* from `start` on, and not only within `wait` */
  const GmmFrontBackend *front; /* optional */

  /* Takes over two prepared resident parts of one device, which get no jobs until `close`. `second`
   * may be NULL. */
  GmmFusedParts *(*open)(GmmPart *first, GmmPart *second, GmmFrontSize front, GError **error);
  void (*close)(GmmFusedParts *parts);

  /* Once the last request is either waited for or not started, which drops it. The sooner this
   * comes, the more the device can prepare. */
  void (*announce)(GmmFusedParts *parts, const GmmRequest *request);

  /* Some values of one run. Each is sent once, in any order. */
  void (*send)(GmmFusedParts *parts, GmmBand columns, const float *x);

  /* Once all are sent. */
  void (*start)(GmmFusedParts *parts, float ratio);

  /* Gives a product's sums over the request's columns, or with a NULL `y` only lets it end. Due
   * once for each product of a started request, in order. */
  gboolean (*wait)(GmmFusedParts *parts, guint product, float *y, gint64 deadline, GError **error);

  /* Optional. Says whether a frame's last request is due or under way. */
  void (*set_busy)(GmmFusedParts *parts, gboolean busy);
} GmmFusedBackend;
