/* What a stage element and its class hold, and the steps that every frame path shares. */
#pragma once

#include "elements/common/gaps.h"
#include "elements/common/messages.h"
#include "elements/memory/outputpool.h"
#include "elements/stage/reloader.h"
#include "elements/stage/settings.h"
#include "elements/stage/slicer.h"

#include <gst/base/gstbasetransform.h>

#define GMM_TYPE_STAGE_ELEMENT (gmm_stage_element_get_type())
#define GMM_STAGE_ELEMENT(object) ((GmmStageElement *)(object))
#define GMM_STAGE_ELEMENT_GET_CLASS(object) ((GmmStageElementClass *)G_OBJECT_GET_CLASS(object))

/* Logs a decision in the element's own category. Not for the frame path. */
#define GMM_LOG(element, ...)                                                                      \
  GST_CAT_INFO_OBJECT(GMM_STAGE_ELEMENT_GET_CLASS(element)->log, element, __VA_ARGS__)

typedef struct GmmFusion GmmFusion;

/* An element's part in a fused chain; see fusion.h. */
typedef struct {
  _Atomic gboolean wanted;  /* by a gpumatmul with fuse=true */
  _Atomic gboolean planned; /* nothing has changed since the chains were last made */
  gsize inputs, outputs;    /* values in a frame; 0 until it has caps */
  const char *objection;
  gboolean follows_product; /* in its chain */
  guint said;               /* a hash of its last message; under the object lock */
  GmmFusion *group;         /* NULL unless it is a member */
  guint index;
  GmmOutputPool pool;
} GmmMembership;

typedef struct {
  GstBaseTransform parent;
  GmmStage *stage;

  /* Under the object lock. What one g_object_set() sets is committed, and so swapped, together. */
  GmmSettings settings, committed;
  GmmSettings before_deferral; /* empty unless swaps are deferred */
  guint64 uncommitted, unread;
  gboolean started;

  GmmGaps gaps;
  GmmStats stats;
  GmmFailure failure;
  GmmReloader *reloader;

  /* From start to stop; the streaming thread's. */
  GmmSlicer slicer;
  GmmArray *gathered; /* the frame, where its slices are copied into one */
  GmmMembership fusion;
  gboolean memory_checked;
  guint64 arrival; /* of the buffer in hand */
  gboolean has_had_frame;
  gboolean caps_refused;
  gboolean warned_of_slices;
} GmmStageElement;

typedef struct {
  GstBaseTransformClass parent;

  const GmmStageType *type;
  gsize settings_size;
  GArray *properties; /* of GmmProperty */
  const char *stats_name;
  GstDebugCategory *log;

  /* Loads what the settings name. `stop` follows also if it fails. */
  gboolean (*start)(GmmStageElement *self, const GmmSettings *settings, GError **error);
  /* Optional. Once the start can no longer fail. */
  void (*started)(GmmStageElement *self);
  /* Once no swap is under way. The stage is closed afterwards. */
  void (*stop)(GmmStageElement *self);

  /* On the reloader's thread: offers the reloader what the `changed` settings give, and returns
   * those that it refused. */
  guint64 (*reload)(GmmStageElement *self, const GmmSettings *settings, guint64 changed);
  GmmReleaseFunc release;

  /* Between two frames: takes what the reloader offers, if anything, from the buffer `next` on. */
  void (*take_swap)(GmmStageElement *self, GstBuffer *next);
  GmmDiscardFunc discard;

  /* For an element that can follow a chain's last product: a frame is about to come. With the
   * stream lock, on a pad that is not flushing. */
  void (*warm_up)(GmmStageElement *self);
} GmmStageElementClass;

GType gmm_stage_element_get_type(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmStageElement, gst_object_unref)

/* For the streaming thread. */

/* Posts the error, as gmm_failure_report() does, and gives FALSE. */
gboolean gmm_stage_element_fail(gpointer element, GError *error);

/* Refuses a frame of another shape than `before`, unless that has no axes. */
gboolean gmm_check_same_shape(const GmmShape *before, const GmmShape *frame, GError **error);

/* A change that was made before the first frame applies to that frame. */
void gmm_stage_element_await_changes(GmmStageElement *self);

/* As the slicer's functions, with the count in `stats` and a warning where one is due. */
gboolean gmm_stage_element_place_slice(GmmStageElement *self, guint flags, GmmSlice *slice);
void gmm_stage_element_drop_frame(GmmStageElement *self);

/* Whether a buffer counts as a GAP. One that is flagged and empty does, whatever `gaps` says. With
 * `suspect`, values in it are worth a warning. */
static inline gboolean gmm_stage_element_is_gap(GmmStageElement *self, GstBuffer *buffer,
                                                gboolean suspect) {
  return G_UNLIKELY(GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP)) &&
         (gmm_gaps_is_gap(&self->gaps, self, buffer, suspect ? GMM_MEDIA_VIDEO : GMM_MEDIA_AUDIO) ||
          gst_buffer_get_size(buffer) == 0);
}

/* For each frame whose output is about to leave. */
static inline void gmm_stage_element_count_frame(GmmStageElement *self) {
  gmm_failure_forget(&self->failure);
  gmm_stats_count(&self->stats, 1, self->arrival, gmm_now_ns());
}

static inline void gmm_stage_element_follow_controllers(GmmStageElement *self, GstBuffer *buffer) {
  const GstSegment *segment = &self->parent.segment;
  if (!GST_OBJECT(self)->control_bindings || segment->format != GST_FORMAT_TIME)
    return;
  GstClockTime time = gst_segment_to_stream_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer));
  if (GST_CLOCK_TIME_IS_VALID(time))
    gst_object_sync_values(GST_OBJECT(self), time);
}
