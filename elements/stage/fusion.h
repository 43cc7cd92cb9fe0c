/* Elements that are linked directly work on a frame as one chain, where a gpumatmul asks for that.
 * Buffers, events and flow returns still go from pad to pad. But the first member starts the device
 * before it pushes, and those between the two products pass on memory that is computed later, so
 * that GStreamer's own work is done while the device does its part.
 *
 * Only those elements up to the last product are members; the others need do nothing new. These
 * functions belong to the streaming thread, and gmm_fusion_clear() also to the one that stops.
 */
#pragma once

#include "elements/stage/stageinstance.h"

/* From set_caps: the element turns frames of `inputs` values into `outputs` floats, unless there
 * is an objection, which completes "it is not fused, since …". */
void gmm_fusion_offer(GmmStageElement *self, gsize inputs, gsize outputs, const char *objection);

/* Ends the element's chain, and lets go of all that the chain gave the element. */
void gmm_fusion_clear(GmmStageElement *self);

/* Ends the chain for a new stream, whose elements upstream may now have a longer one to make. */
void gmm_fusion_reconsider(GmmStageElement *self);

/* Once caps have gone downstream: makes the chains from here on, unless an element upstream will.
 */
void gmm_fusion_plan_if_first(GmmStageElement *self);

/* For each buffer, before its slice is placed: whether it goes to gmm_fusion_take(). */
gboolean gmm_fusion_check(GmmStageElement *self);

static inline gboolean gmm_fusion_is_member(GmmStageElement *self) {
  return (self->fusion.group || !self->fusion.planned) && gmm_fusion_check(self);
}

/* Takes the frame's swaps and gives its output, if this slice makes one. */
GstFlowReturn gmm_fusion_take(GmmStageElement *self, GstBuffer *input,
                              const GmmStreamFormat *format, GmmSlice slice, GstBuffer **output);

/* The two steps after the push, whatever came of it, with the stage's `after_push` between them.
 * They take any element, and the second gives the flow to return. */
void gmm_fusion_settle(GmmStageElement *self);
GstFlowReturn gmm_fusion_finish(GmmStageElement *self, GstFlowReturn outcome);
