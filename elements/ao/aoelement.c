#include "elements/ao/aoelement.h"

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/spin.h"
#include "elements/ao/aotables.h"
#include "elements/stage/fusion.h"
#include "elements/stage/stageinput.h"

#include <gst/video/video.h>

#define OUTPUT_CAPS                                                                                \
  GMM_TENSOR_CAPS ", types=(string)float32; " GMM_SINGULAR_MEDIA ", type=(string)float32"
#define MAX_VALUES ((gsize)1 << 28)

/* The name under which the type is registered. */
typedef GmmAoElement GstAoElement;
typedef GmmAoElementClass GstAoElementClass;
G_DEFINE_ABSTRACT_TYPE(GstAoElement, gmm_ao_element, GMM_TYPE_STAGE_ELEMENT)
#define PARENT GST_BASE_TRANSFORM_CLASS(gmm_ao_element_parent_class)

static _Atomic GstPadChainFunction parent_chain;

static gsize output_bytes(const GmmAoElement *self) {
  return gmm_shape_count(&self->output) * sizeof(float);
}

static guint slices_in(GmmStageElement *element, const GmmSettings *settings) {
  gsize offset = ((GmmAoElementClass *)G_OBJECT_GET_CLASS(element))->slices_offset;
  return offset > 0 ? G_STRUCT_MEMBER(guint, settings->values, offset) : 1;
}

static gboolean start(GmmStageElement *element, const GmmSettings *settings, GError **error) {
  GMM_AO_ELEMENT(element)->slices = element->slicer.slices = slices_in(element, settings);
  if (element->slicer.slices > 1)
    gmm_stats_set_facts(&element->stats, "dropped", G_TYPE_UINT64, (guint64)0, NULL);
  return gmm_ao_tables_start(element, settings, error);
}

static void stop(GmmStageElement *element) {
  gmm_output_pool_clear(&GMM_AO_ELEMENT(element)->pool);
  gmm_ao_tables_stop(element);
  GMM_AO_ELEMENT(element)->caps_withheld = FALSE;
}

/* Negotiation */

static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               GstCaps *filter) {
  GstPad *pad = direction == GST_PAD_SINK ? base->srcpad : base->sinkpad;
  g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(pad);
  g_autoptr(GstCaps) other = gst_caps_is_any(caps) ? gst_caps_ref(all) : gst_caps_new_empty();
  GmmStageElement *element = GMM_STAGE_ELEMENT(base);
  GST_OBJECT_LOCK(element);
  guint slices =
      element->started ? GMM_AO_ELEMENT(base)->slices : slices_in(element, &element->settings);
  GST_OBJECT_UNLOCK(element);
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    for (guint k = 0; k < gst_caps_get_size(all); k++) {
      GstStructure *structure = gst_structure_copy(gst_caps_get_structure(all, k));
      if (!gst_structure_has_name(structure, "audio/x-raw"))
        gmm_pass_on_framerate(structure, gst_caps_get_structure(caps, i), slices, direction);
      other = gst_caps_merge_structure(other, structure);
    }
  }
  if (!filter)
    return g_steal_pointer(&other);
  return gst_caps_intersect_full(filter, other, GST_CAPS_INTERSECT_FIRST);
}

static gboolean check_size(const GmmShape *shape, GError **error) {
  g_autofree char *axes = gmm_shape_describe(shape);
  return gmm_shape_count(shape) <= MAX_VALUES ||
         gmm_fail(error, GMM_ERROR_FRAME, "a frame of %s values is above the limit of %zu", axes,
                  MAX_VALUES);
}

static gboolean open_frames(GmmAoElement *self, const GmmShape *frame, GError **error) {
  if (self->frame.rank > 0)
    return gmm_check_same_shape(&self->frame, frame, error);
  GmmStage *stage = self->parent.stage;
  gmm_stage_element_await_changes(&self->parent);
  /* GStreamer's allocator aborts when it fails, so ask for the output's memory first. */
  return check_size(frame, error) && gmm_ao_tables_open(self, frame, error) &&
         gmm_memory_check(2 * output_bytes(self), error) &&
         (!stage->type->open || stage->type->open(stage, frame, error));
}

/* Slices lie one after another along the frame's first axis. */
static gboolean open_slices(GmmAoElement *self, GError **error) {
  GmmShape frame = self->format.shape;
  if (self->slices == 1)
    return open_frames(self, &frame, error);
  frame.axes[0] *= self->slices;
  if (open_frames(self, &frame, error))
    return gmm_stage_element_gather(&self->parent, &self->format, error);
  g_prefix_error(error, "in %u slices of %zu values, ", self->slices,
                 gmm_shape_count(&self->format.shape));
  return FALSE;
}

static GstCaps *choose_output(GmmAoElement *self, GstCaps *input, GError **error) {
  if (!check_size(&self->output, error))
    return NULL;
  g_autoptr(GstCaps) downstream = gst_pad_peer_query_caps(GST_BASE_TRANSFORM_SRC_PAD(self), NULL);
  g_autoptr(GstCaps) offered =
      transform_caps(GST_BASE_TRANSFORM(self), GST_PAD_SINK, input, downstream);
  if (gst_caps_is_empty(offered)) {
    g_autofree char *taken = gst_caps_to_string(downstream);
    gmm_set_error(error, GMM_ERROR_FRAME,
                  "the results are float32 tensors at the frames' rate, but downstream takes only "
                  "%.300s",
                  taken);
    return NULL;
  }
  GstCaps *output = gmm_tensor_caps_fixate(offered, &self->output, error);
  if (output && !gst_structure_has_field(gst_caps_get_structure(output, 0), "framerate"))
    gst_caps_set_simple(output, "framerate", GST_TYPE_FRACTION, 0, 1, NULL);
  return output;
}

static GstCaps *fixate_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                            GstCaps *offered) {
  gst_caps_unref(offered);
  /* Downstream cannot configure its pool for new caps while a buffer is out. */
  gmm_output_pool_clear(&GMM_AO_ELEMENT(base)->pool);
  GError *error = NULL;
  GstCaps *output = choose_output(GMM_AO_ELEMENT(base), caps, &error);
  if (!output)
    gmm_stage_element_fail(GMM_AO_ELEMENT(base), error);
  return output ? output : gst_caps_new_empty();
}

/* The base class would refuse some caps without a word. */
static gboolean take_caps(GmmAoElement *self, GstCaps *caps, GError **error) {
  GmmStreamFormat *format = &self->format;
  if (!gmm_stream_format_from_caps(format, caps, error))
    return FALSE;
  if (gmm_type_is_complex(format->encoding.type))
    return gmm_fail(error, GMM_ERROR_FRAME, "the frames are %s, but only real values are taken",
                    gmm_type_name(format->encoding.type));
  gboolean is_audio = format->media == GMM_MEDIA_AUDIO;
  if (is_audio && self->slices > 1)
    return gmm_fail(error, GMM_ERROR_FRAME, "slices cannot be combined with audio");
  self->caps_withheld = is_audio && self->frame.rank == 0;
  if (self->caps_withheld)
    return TRUE;
  if (!is_audio && !open_slices(self, error))
    return FALSE;
  g_autoptr(GstCaps) output = choose_output(self, caps, error);
  return output != NULL;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *input, GstCaps *output) {
  GmmAoElement *self = GMM_AO_ELEMENT(base);
  gmm_fusion_offer(&self->parent, gmm_shape_count(&self->frame), gmm_shape_count(&self->output),
                   self->format.media == GMM_MEDIA_AUDIO ? "it takes audio" : NULL);
  return PARENT->set_caps(base, input, output);
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event) {
  GmmAoElement *self = GMM_AO_ELEMENT(base);
  GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_CAPS) {
    GstCaps *caps;
    GError *error = NULL;
    gst_event_parse_caps(event, &caps);
    self->parent.caps_refused = self->parent.failure.fatal || !take_caps(self, caps, &error);
    if (error)
      gmm_stage_element_fail(self, error);
    if (self->parent.caps_refused) {
      gst_event_unref(event);
      return FALSE;
    }
  }
  /* What must follow the caps waits with them, on the pad. */
  gboolean follows_caps =
      (GST_EVENT_IS_STICKY(event) && type != GST_EVENT_STREAM_START && type != GST_EVENT_EOS) ||
      type == GST_EVENT_GAP;
  if (follows_caps && GST_EVENT_IS_SERIALIZED(event) && self->caps_withheld) {
    gst_event_unref(event);
    return TRUE;
  }
  return PARENT->sink_event(base, event);
}

static gboolean resend_event(GstPad *pad, GstEvent **event, gpointer element) {
  if (GST_EVENT_TYPE(*event) != GST_EVENT_STREAM_START)
    sink_event(element, gst_event_ref(*event));
  return !GMM_AO_ELEMENT(element)->parent.caps_refused;
}

/* A buffer of audio is a frame of instants × channels, which its caps do not tell. */
static gboolean take_audio_shape(GmmAoElement *self, GstBuffer *buffer, GError **error) {
  gsize instants = gst_buffer_get_size(buffer) / gmm_stream_format_buffer_size(&self->format);
  GmmShape frame = gmm_shape_trim(&(GmmShape){2, {instants, self->format.shape.axes[0]}}, 1);
  if (instants == 0)
    return gmm_fail(error, GMM_ERROR_FRAME, "an audio buffer holds no whole instant");
  if (!open_frames(self, &frame, error))
    return FALSE;
  if (self->caps_withheld)
    gst_pad_sticky_events_foreach(GST_BASE_TRANSFORM_SINK_PAD(self), resend_event, self);
  return TRUE;
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query) {
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  return TRUE;
}

/* Downstream's pool where it offers one, since gpumatmul's is pinned; otherwise a plain one. */
static gboolean decide_allocation(GstBaseTransform *base, GstQuery *query) {
  gmm_output_pool_clear(&GMM_AO_ELEMENT(base)->pool);
  guint size = (guint)output_bytes(GMM_AO_ELEMENT(base));
  if (gst_query_get_n_allocation_params(query) == 0)
    gst_query_add_allocation_param(query, NULL,
                                   &(GstAllocationParams){.align = GMM_CACHE_LINE - 1});
  if (gst_query_get_n_allocation_pools(query) == 0)
    gst_query_add_allocation_pool(query, NULL, size, 2, 0);
  g_autoptr(GstBufferPool) pool = NULL;
  guint least;
  guint most;
  gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, &least, &most);
  gst_query_set_nth_allocation_pool(query, 0, pool, size, least, most);
  GMM_LOG(base, "results go into %s pool", pool ? "downstream's" : "a plain");
  return PARENT->decide_allocation(base, query);
}

static gboolean transform_size(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               gsize size, GstCaps *other_caps, gsize *other_size) {
  *other_size = output_bytes(GMM_AO_ELEMENT(base));
  return direction == GST_PAD_SINK;
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query) {
  if (gmm_query_is_too_late(base->sinkpad, query))
    return FALSE;
  /* The base class would negotiate the output on it, whose length is not known yet. */
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION && GMM_AO_ELEMENT(base)->caps_withheld)
    return FALSE;
  if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_DRAIN)
    gmm_output_pool_clear(&GMM_AO_ELEMENT(base)->pool);
  return PARENT->query(base, direction, query);
}

/* Streaming */

static GstFlowReturn submit_input_buffer(GstBaseTransform *base, gboolean discont,
                                         GstBuffer *buffer) {
  GmmAoElement *self = GMM_AO_ELEMENT(base);
  GError *error = NULL;
  self->parent.arrival = gmm_now_ns();
  gboolean is_empty_gap = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) &&
                          gst_buffer_get_size(buffer) == 0 && !self->caps_withheld;
  if (self->format.media == GMM_MEDIA_AUDIO && !self->parent.caps_refused &&
      !self->parent.failure.fatal && !is_empty_gap && !take_audio_shape(self, buffer, &error)) {
    gmm_stage_element_fail(self, error);
    gst_buffer_unref(buffer);
    return GST_FLOW_ERROR;
  }
  if (G_UNLIKELY(self->parent.failure.fatal || self->parent.caps_refused)) {
    gst_buffer_unref(buffer);
    return self->parent.failure.fatal ? GST_FLOW_ERROR : GST_FLOW_NOT_NEGOTIATED;
  }
  return gmm_stage_element_submit(&self->parent, discont, buffer);
}

/* Gives the buffer mapped. */
static GstFlowReturn prepare_output_buffer(GstBaseTransform *base, GstBuffer *input,
                                           GstBuffer **output) {
  GmmAoElement *self = GMM_AO_ELEMENT(base);
  if (G_UNLIKELY(!self->pool.pool))
    gmm_output_pool_borrow(&self->pool, gst_base_transform_get_buffer_pool(base),
                           output_bytes(self));
  GError *error = NULL;
  GstFlowReturn outcome =
      gmm_stage_element_new_output(&self->parent, &self->pool, output_bytes(self), input,
                                   self->slice, output, &self->results, &error);
  if (error)
    gmm_stage_element_fail(self, error);
  return outcome;
}

static void take_swap(GmmStageElement *element, GstBuffer *next) {
  GmmAoElement *self = GMM_AO_ELEMENT(element);
  self->version = gmm_reloader_take(element->reloader, self->version, GST_BUFFER_OFFSET(next),
                                    GST_BUFFER_PTS(next));
  gmm_stage_use(element->stage, self->version->tables);
}

static void warm_up(GmmStageElement *element) {
  const GmmStage *stage = element->stage;
  gmm_output_pool_warm_up(&GMM_AO_ELEMENT(element)->pool);
  if (stage->type->warm_up && stage->tables && element->has_had_frame)
    stage->type->warm_up(stage);
}

static gboolean read_input(GmmAoElement *self, GstBuffer *buffer, GmmStageInput *input) {
  GError *error = NULL;
  if (gmm_stage_element_read(&self->parent, buffer, &self->format, self->slice, input, &error)) {
    gmm_stage_element_add_slice(&self->parent, self->slice, input);
    return TRUE;
  }
  gmm_slicer_spoil(&self->parent.slicer);
  return gmm_stage_element_fail(self, error);
}

/* The input is let go before the push, so that whoever gets the result may fill it again. */
static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *buffer, GstBuffer *output) {
  GmmAoElement *self = GMM_AO_ELEMENT(base);
  GmmStage *stage = self->parent.stage;
  gmm_stage_element_follow_controllers(&self->parent, buffer);
  g_auto(GmmStageInput) input = {0};
  gboolean readable = read_input(self, buffer, &input);
  if (readable && !stage->type->process(stage, input.values, (float *)self->results.data))
    GST_BUFFER_FLAG_SET(output, GST_BUFFER_FLAG_GAP);
  gst_buffer_unmap(output, &self->results);
  if (readable)
    gmm_stage_element_count_frame(&self->parent);
  return readable ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **output) {
  GmmAoElement *self = GMM_AO_ELEMENT(base);
  GmmStageElement *element = &self->parent;
  g_autoptr(GstBuffer) buffer = g_steal_pointer(&base->queued_buf);
  *output = NULL;
  if (!buffer)
    return GST_FLOW_OK;
  gboolean fused = gmm_fusion_is_member(element);
  guint flags = GST_BUFFER_FLAGS(buffer);
  if (!gmm_stage_element_is_gap(element, buffer, self->format.media == GMM_MEDIA_VIDEO))
    flags &= ~GST_BUFFER_FLAG_GAP;
  if (!gmm_stage_element_place_slice(element, flags, &self->slice))
    return GST_FLOW_OK;
  if (fused)
    return gmm_fusion_take(element, buffer, &self->format, self->slice, output);
  gmm_stage_element_await_changes(element);
  element->has_had_frame = TRUE;
  if (self->slice.index == 0)
    take_swap(element, buffer);
  if (self->slice.last) {
    base->queued_buf = g_steal_pointer(&buffer);
    return PARENT->generate_output(base, output);
  }
  g_auto(GmmStageInput) input = {0};
  return read_input(self, buffer, &input) ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static void after_push(GmmStage *stage) {
  if (stage->type->after_push && stage->tables)
    stage->type->after_push(stage);
}

/* What can wait is done after the push, when it delays nothing. */
static GstFlowReturn chain(GstPad *pad, GstObject *element, GstBuffer *buffer) {
  GmmAoElement *self = GMM_AO_ELEMENT(element);
  after_push(
      self->parent.stage); /* downstream may send the next frame from within the last one's push */
  const GmmAoElementClass *klass = (GmmAoElementClass *)G_OBJECT_GET_CLASS(self);
  if (klass->before_frame)
    buffer = klass->before_frame(self, buffer);
  GstFlowReturn outcome = parent_chain(pad, element, buffer);
  gmm_fusion_settle(&self->parent);
  after_push(self->parent.stage);
  outcome = gmm_fusion_finish(&self->parent, outcome);
  if (klass->after_frame)
    klass->after_frame(self, outcome);
  if (outcome == GST_FLOW_OK)
    gmm_output_pool_refill(&self->pool);
  return outcome;
}

/* The object */

static void finalize(GObject *object) {
  g_mutex_clear(&GMM_AO_ELEMENT(object)->version_lock);
  G_OBJECT_CLASS(PARENT)->finalize(object);
}

static void gmm_ao_element_class_init(GmmAoElementClass *klass) {
  static GstStaticPadTemplate source =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(OUTPUT_CAPS));
  gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(klass), &source);
  G_OBJECT_CLASS(klass)->finalize = finalize;
  klass->parent.start = start;
  klass->parent.take_swap = take_swap;
  klass->parent.warm_up = warm_up;
  klass->parent.stop = stop;
  klass->parent.reload = gmm_ao_tables_reload;
  klass->parent.release = gmm_ao_tables_release;
  klass->parent.discard = gmm_ao_tables_discard;

  GstBaseTransformClass *base = GST_BASE_TRANSFORM_CLASS(klass);
  base->transform_caps = transform_caps;
  base->fixate_caps = fixate_caps;
  base->set_caps = set_caps;
  base->sink_event = sink_event;
  base->query = query;
  base->propose_allocation = propose_allocation;
  base->decide_allocation = decide_allocation;
  base->transform_size = transform_size;
  base->submit_input_buffer = submit_input_buffer;
  base->generate_output = generate_output;
  base->prepare_output_buffer = prepare_output_buffer;
  base->transform = transform;
}

static void gmm_ao_element_init(GmmAoElement *self) {
  g_mutex_init(&self->version_lock);
  parent_chain = GST_PAD_CHAINFUNC(GST_BASE_TRANSFORM_SINK_PAD(self));
  gst_pad_set_chain_function(GST_BASE_TRANSFORM_SINK_PAD(self), chain);
}
