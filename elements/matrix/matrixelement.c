#include "elements/matrix/matrixelement.h"

#include "core/base/error.h"
#include "core/engine/fused.h"
#include "elements/common/inputpad.h"
#include "elements/matrix/matrixload.h"
#include "elements/matrix/matrixmemory.h"
#include "elements/matrix/matrixswap.h"
#include "elements/matrix/resultcaps.h"
#include "elements/stage/fusion.h"

#include <stdatomic.h>

/* Audio caps do not say how long buffers are. A longer one is done in several rounds. */
#define EXPECTED_INSTANTS 4096

G_DEFINE_ABSTRACT_TYPE(GmmMatrixElement, gmm_matrix_element, GMM_TYPE_STAGE_ELEMENT)
#define PARENT GST_BASE_TRANSFORM_CLASS(gmm_matrix_element_parent_class)

static GmmCapsConstraints get_constraints(GmmMatrixElement *self) {
  GST_OBJECT_LOCK(self);
  GmmCapsConstraints constraints = self->constraints;
  GST_OBJECT_UNLOCK(self);
  return constraints;
}

/* Starting and stopping */

static void stop(GmmStageElement *element) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(element);
  g_clear_pointer(&self->queue, gmm_batch_queue_free);
  gmm_packing_clear(&self->unpacking);
  gmm_fade_clear(&self->fade);
  gmm_scheduling_restore(&self->scheduling);
  g_clear_pointer(&self->swap.bias, gmm_array_unref);
  g_clear_pointer(&self->swap.bias_in_use, gmm_array_unref);
  self->swap = (GmmMatrixSwap){0};
  gmm_kept_matrix_set(&self->kept, self, NULL);
  g_clear_pointer(&self->passed_over, g_free);
  gmm_matrix_element_set_constraints(self, &(GmmCapsConstraints){0});
  self->frame.rank = 0;
  self->instant_bytes = self->instants = 0;
  self->warned_of_order = FALSE;
  self->postponed = GST_FLOW_OK;
}

static gboolean start(GmmStageElement *element, const GmmSettings *settings, GError **error) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(element);
  self->settings = *(const GmmMatrixSettings *)settings->values;
  element->slicer.slices = self->settings.slices = MAX(1, self->settings.slices);
  element->fusion.wanted = self->settings.fuse;
  self->settings.resident |= self->settings.fuse;
  self->scheduling = (GmmScheduling){.wanted = self->settings.schedule};
  return gmm_matrix_settings_place(&self->settings, &self->placement, &self->passed_over, error) &&
         gmm_matrix_load_at_start(self, settings, error);
}

/* Negotiation */

static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               GstCaps *filter) {
  GmmCapsConstraints constraints = get_constraints(GMM_MATRIX_ELEMENT(base));
  g_autoptr(GstCaps) other = gmm_constraints_transform_caps(&constraints, direction, caps);
  GstCaps *left = filter ? gst_caps_intersect_full(filter, other, GST_CAPS_INTERSECT_FIRST)
                         : gst_caps_ref(other);
  return direction == GST_PAD_SRC && constraints.started
             ? gmm_constraints_put_like_results_first(&constraints, left, caps)
             : left;
}

static gboolean read_stream(GmmMatrixElement *self, GmmStream *stream, const GstCaps *caps,
                            GError **error) {
  return gmm_matrix_load_for_caps(self, caps, error) &&
         gmm_stream_from_caps(stream, caps, &self->constraints, self->product->matrix, error) &&
         gmm_check_same_shape(&self->frame, &stream->framing.frame, error);
}

/* NULL after posting the reason. */
static GstCaps *choose_output(GmmMatrixElement *self, const GstCaps *caps) {
  GmmStream stream;
  GError *error = NULL;
  GstCaps *output = NULL;
  if (read_stream(self, &stream, caps, &error))
    output = gmm_stream_choose_output(&stream, caps, &self->constraints,
                                      GST_BASE_TRANSFORM_SRC_PAD(self), self->instants, &error);
  if (!output)
    gmm_stage_element_fail(self, error);
  return output;
}

static GstCaps *fixate_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                            GstCaps *offered) {
  gst_caps_unref(offered);
  GstCaps *output = choose_output(GMM_MATRIX_ELEMENT(base), caps);
  return output ? output : gst_caps_new_empty();
}

/* A batch delays its first buffer by the duration of the others. */
static void note_buffer_duration(GmmMatrixElement *self, GstClockTime duration) {
  if (self->placement.batch == 1 || !GST_CLOCK_TIME_IS_VALID(duration) ||
      duration <= self->buffer_duration + GST_USECOND)
    return;
  GST_OBJECT_LOCK(self);
  self->buffer_duration = duration;
  GST_OBJECT_UNLOCK(self);
  gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

static void offer_to_fuse(GmmMatrixElement *self, const GstCaps *output) {
  const char *media = gst_structure_get_name(gst_caps_get_structure(output, 0));
  gmm_fusion_offer(&self->parent, gmm_shape_count(&self->product->matrix->input),
                   gmm_shape_count(&self->product->matrix->output),
                   g_str_has_prefix(media, GMM_SINGULAR_MEDIA)
                       ? gmm_fused_objection(self->product->engine, NULL)
                       : "its results are not tensors");
}

static gboolean open_batch_queue(GmmMatrixElement *self, GstCaps *input, GstCaps *output,
                                 GError **error) {
  GmmBatchQueueSettings queue = {.element = GST_BASE_TRANSFORM(self),
                                 .engine = self->product->engine,
                                 .batch = self->placement.batch,
                                 .on_gpu = self->placement.backend->locate ||
                                           self->placement.backend->remote,
                                 .stats = &self->parent.stats,
                                 .failure = &self->parent.failure};
  const GmmStream *stream = &queue.stream;
  if (!read_stream(self, &queue.stream, input, error))
    return FALSE;
  const GmmStreamFormat *format = &stream->format;
  gboolean audio_in = format->media == GMM_MEDIA_AUDIO;
  gboolean audio_out = gst_structure_has_name(gst_caps_get_structure(output, 0), "audio/x-raw");
  queue.channels = audio_out ? &self->constraints.channels : NULL;
  queue.output = output;
  if (gst_caps_features_contains(gst_caps_get_features(input, 0), GMM_CUDA_FEATURE))
    queue.cuda = self->constraints.cuda;
  self->fade.rate = gmm_stream_is_sampled(stream) ? format->rate : 0;
  queue.fade = self->fade.rate > 0 ? &self->fade : NULL;
  queue.fade_ms = &self->product->fade;
  gmm_packing_set_input(&self->unpacking, input, format->encoding.type);
  self->is_sound = format->rate > 0;
  gsize frames = gmm_shape_count(&stream->framing.outer);
  if (gmm_stream_is_sampled(stream))
    frames = EXPECTED_INSTANTS;
  if (!gmm_engine_prepare(self->product->engine, stream->complex_frames, frames, error))
    return FALSE;
  gmm_matrix_swap_describe(self, gmm_engine_version(self->product->engine));
  GMM_LOG(self, "the runner is %s",
          gmm_matrix_version_runner(gmm_engine_version(self->product->engine)));

  if (gmm_shape_squeeze(&stream->framing.frame).rank >= 2 &&
      !atomic_exchange(&self->swap.frames_are_images, TRUE))
    gmm_matrix_check_pixel_order(self, self->product->matrix);
  self->frame = stream->framing.frame;
  self->instant_bytes =
      audio_in && !audio_out ? stream->frame_values * gmm_type_size(format->encoding.type) : 0;
  if (format->fps_n > 0)
    note_buffer_duration(self, gst_util_uint64_scale_int(GST_SECOND, format->fps_d, format->fps_n));
  self->format = *format;
  offer_to_fuse(self, output);
  self->queue = gmm_batch_queue_new(&queue, error);
  return self->queue != NULL;
}

/* For where no flow return can carry the outcome upstream. */
static void drain(GmmMatrixElement *self) {
  GstFlowReturn outcome = self->queue ? gmm_batch_queue_drain(self->queue) : GST_FLOW_OK;
  if (self->postponed == GST_FLOW_OK)
    self->postponed = outcome;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *input, GstCaps *output) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(base);
  drain(self);
  gmm_fusion_offer(&self->parent, 0, 0, NULL);
  g_clear_pointer(&self->queue, gmm_batch_queue_free);
  GError *error = NULL;
  if (self->parent.failure.fatal || open_batch_queue(self, input, output, &error))
    return !self->parent.failure.fatal && PARENT->set_caps(base, input, output);
  return gmm_stage_element_fail(self, error);
}

/* Streaming */

static gboolean sink_event(GstBaseTransform *base, GstEvent *event) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(base);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && get_constraints(self).started) {
    if (self->queue)
      gmm_batch_queue_discard(self->queue);
    gmm_engine_forget(self->product->engine);
    gmm_fade_clear(&self->fade);
    self->postponed = GST_FLOW_OK;
  } else if (GST_EVENT_IS_SERIALIZED(event)) {
    drain(self);
  }

  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    if (self->postponed == GST_FLOW_NOT_LINKED || self->postponed == GST_FLOW_NOT_NEGOTIATED)
      GST_ELEMENT_FLOW_ERROR(self, self->postponed);

  } else if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
    /* The base class would refuse some caps without a word. */
    GstCaps *caps;
    gst_event_parse_caps(event, &caps);
    g_autoptr(GstCaps) output = choose_output(self, caps);
    self->parent.caps_refused = output == NULL;
    if (!output) {
      gst_event_unref(event);
      return FALSE;
    }
  }
  return PARENT->sink_event(base, event);
}

static void add_batch_latency(GmmMatrixElement *self, GstQuery *query) {
  GST_OBJECT_LOCK(self);
  GstClockTime delay =
      self->buffer_duration > 0 ? (self->placement.batch - 1) * self->buffer_duration : 0;
  GST_OBJECT_UNLOCK(self);
  gboolean live;
  GstClockTime least;
  GstClockTime most;
  gst_query_parse_latency(query, &live, &least, &most);
  gst_query_set_latency(query, live, least + delay,
                        GST_CLOCK_TIME_IS_VALID(most) ? most + delay : most);
}

static void amend_input_caps(GmmMatrixElement *self, GstQuery *query) {
  GmmCapsConstraints constraints = get_constraints(self);
  if (!constraints.started)
    return;
  GstCaps *answer;
  GstCaps *filter;
  gst_query_parse_caps_result(query, &answer);
  gst_query_parse_caps(query, &filter);
  /* If downstream takes none of our results, upstream would give up without saying why. */
  g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(GST_BASE_TRANSFORM_SINK_PAD(self));
  g_autoptr(GstCaps) inputs =
      gst_caps_is_empty(answer)
          ? gst_caps_intersect_full(filter ? filter : all, all, GST_CAPS_INTERSECT_FIRST)
          : gst_caps_ref(answer);
  gst_query_set_caps_result(query, inputs);
  gmm_constraints_steer_upstream(&constraints, query);
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(base);
  if (gmm_query_is_too_late(base->sinkpad, query))
    return FALSE;
  if (gmm_query_asks_for_cuda_context(query) && gmm_matrix_share_cuda_context(self, query))
    return TRUE;
  if (direction == GST_PAD_SINK && GST_QUERY_IS_SERIALIZED(query))
    drain(self);
  if (!PARENT->query(base, direction, query))
    return FALSE;
  if (direction == GST_PAD_SRC && GST_QUERY_TYPE(query) == GST_QUERY_LATENCY)
    add_batch_latency(self, query);
  else if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_CAPS)
    amend_input_caps(self, query);
  else if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS)
    gmm_caps_query_put_tensors_first(query);
  return TRUE;
}

static GstFlowReturn submit_input_buffer(GstBaseTransform *base, gboolean discont,
                                         GstBuffer *buffer) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(base);
  gmm_scheduling_apply(&self->scheduling, self);
  self->parent.arrival = gmm_now_ns();
  if (G_UNLIKELY(gmm_packing_is_needed(&self->unpacking)) && !self->parent.caps_refused) {
    GError *error = NULL;
    buffer = gmm_unpack_input(&self->unpacking, buffer, &error);
    if (!buffer) {
      gmm_stage_element_fail(self, error);
      return GST_FLOW_ERROR;
    }
  }
  gsize instants = self->instant_bytes > 0 ? gst_buffer_get_size(buffer) / self->instant_bytes : 0;
  if (self->instant_bytes > 0 && gst_buffer_get_size(buffer) == 0) {
    gst_buffer_unref(buffer); /* there is no tensor of no values */
    return GST_FLOW_OK;
  }
  if (instants > 0 && instants != self->instants) {
    self->instants = instants;
    gst_base_transform_reconfigure_src(base);
  }
  return gmm_stage_element_submit(&self->parent, discont, buffer);
}

static void follow_timestamps(GmmMatrixElement *self, GstBuffer *buffer) {
  GstSegment *segment = &GST_BASE_TRANSFORM_CAST(self)->segment;
  note_buffer_duration(self, GST_BUFFER_DURATION(buffer));
  if (!GST_BUFFER_PTS_IS_VALID(buffer) || segment->format != GST_FORMAT_TIME)
    return;
  segment->position = GST_BUFFER_PTS(buffer);
  gmm_stage_element_follow_controllers(&self->parent, buffer);
}

static GstFlowReturn take_in_chain(GmmMatrixElement *self, GstBuffer *buffer, GmmSlice slice) {
  GstBuffer *output = NULL;
  GstFlowReturn outcome = gmm_fusion_take(&self->parent, buffer, &self->format, slice, &output);
  gst_buffer_unref(buffer);
  if (output)
    outcome = gst_pad_push(GST_BASE_TRANSFORM_SRC_PAD(self), output);
  gmm_fusion_settle(&self->parent);
  return gmm_fusion_finish(&self->parent, outcome);
}

static GstFlowReturn take_buffer(GmmMatrixElement *self, GstBuffer *buffer) {
  gboolean fused = gmm_fusion_is_member(&self->parent);
  GmmSlice slice;
  guint flags = GST_BUFFER_FLAGS(buffer);
  if (!gmm_stage_element_is_gap(&self->parent, buffer, !self->is_sound))
    flags &= ~GST_BUFFER_FLAG_GAP;
  gboolean wanted = gmm_stage_element_place_slice(&self->parent, flags, &slice);
  if (fused && wanted)
    return take_in_chain(self, buffer, slice);
  gmm_stage_element_await_changes(&self->parent);
  self->parent.has_had_frame = TRUE;
  if (G_UNLIKELY(gmm_reloader_has_offer(self->parent.reloader)) && wanted && slice.index == 0) {
    drain(self);
    gmm_matrix_swap_take(&self->parent, buffer);
  }
  GstFlowReturn outcome = self->postponed;
  self->postponed = GST_FLOW_OK;
  if (wanted && outcome == GST_FLOW_OK) {
    follow_timestamps(self, buffer);
    outcome = gmm_batch_queue_take(self->queue, buffer, slice,
                                   (GmmAlphaBeta){self->product->alpha, self->product->beta},
                                   self->parent.arrival);
  } else {
    gst_buffer_unref(buffer);
  }
  if (G_UNLIKELY(outcome != GST_FLOW_OK) && !slice.last)
    gmm_slicer_spoil(&self->parent.slicer);
  return outcome;
}

/* The queue pushes the results itself: the base class would put a DISCONT from the middle of a
 * batch on the batch's first result. */
static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **output) {
  GmmMatrixElement *self = GMM_MATRIX_ELEMENT(base);
  g_autoptr(GstBuffer) buffer = g_steal_pointer(&base->queued_buf);
  *output = NULL;
  if (!buffer)
    return GST_FLOW_OK;
  if (self->parent.failure.fatal)
    return GST_FLOW_ERROR;
  if (self->parent.caps_refused || !self->queue)
    return GST_FLOW_NOT_NEGOTIATED;
  return take_buffer(self, g_steal_pointer(&buffer));
}

static void finalize(GObject *object) {
  g_mutex_clear(&GMM_MATRIX_ELEMENT(object)->loading);
  G_OBJECT_CLASS(PARENT)->finalize(object);
}

static void gmm_matrix_element_class_init(GmmMatrixElementClass *klass) {
  static GstStaticPadTemplate source =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(GMM_RESULT_CAPS));
  static GstStaticPadTemplate sink = GST_STATIC_PAD_TEMPLATE(
      "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(GMM_MATRIX_INPUT_CAPS));
  gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(klass), &sink);
  gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(klass), &source);
  G_OBJECT_CLASS(klass)->finalize = finalize;
  gmm_matrix_class_add_properties(klass);
  klass->parent.settings_size = sizeof(GmmMatrixSettings);
  klass->parent.stats_name = "gpumatmul-stats";
  klass->parent.start = start;
  klass->parent.started = gmm_matrix_announce;
  klass->parent.stop = stop;
  klass->parent.reload = gmm_matrix_reload;
  klass->parent.take_swap = gmm_matrix_swap_take;
  klass->parent.release = gmm_matrix_swap_release;
  klass->parent.discard = gmm_matrix_swap_discard;

  GstBaseTransformClass *transform = GST_BASE_TRANSFORM_CLASS(klass);

  transform->transform_caps = transform_caps;
  transform->fixate_caps = fixate_caps;
  transform->set_caps = set_caps;
  transform->propose_allocation = gmm_matrix_propose_allocation;
  transform->sink_event = sink_event;
  transform->query = query;
  transform->submit_input_buffer = submit_input_buffer;
  transform->generate_output = generate_output;
}

static void gmm_matrix_element_init(GmmMatrixElement *self) {
  self->product = (GmmProduct *)self->parent.stage;
  g_mutex_init(&self->loading);
  gst_base_transform_set_prefer_passthrough(GST_BASE_TRANSFORM(self), FALSE);
  gmm_stats_set_facts(&self->parent.stats, "backend", G_TYPE_STRING, "none", "devices",
                      G_TYPE_STRING, "", "runner", G_TYPE_STRING, "none", "dropped", G_TYPE_UINT64,
                      (guint64)0, "streamed-bytes", G_TYPE_UINT64, (guint64)0, "rounding-error",
                      G_TYPE_DOUBLE, 0.0, "fused", G_TYPE_UINT, 0, NULL);
}
