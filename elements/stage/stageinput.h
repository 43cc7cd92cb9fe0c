/* A stage's input as values, and the buffer for its output. */
#pragma once

#include "elements/memory/buffer.h"
#include "elements/stage/stageinstance.h"

typedef struct {
  const GmmValues *values; /* NULL for a GAP */
  GmmMappedBuffer mapped;
  GmmValues gathered;
} GmmStageInput;

static inline void gmm_stage_input_clear(GmmStageInput *input) {
  gmm_buffer_unmap(&input->mapped);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GmmStageInput, gmm_stage_input_clear)

/* From new caps on, slices of this format are copied into one frame. */
gboolean gmm_stage_element_gather(GmmStageElement *self, const GmmStreamFormat *format,
                                  GError **error);

/* Gives the buffer's values in host memory. */
gboolean gmm_stage_element_read(GmmStageElement *self, GstBuffer *buffer,
                                const GmmStreamFormat *format, GmmSlice slice, GmmStageInput *input,
                                GError **error);

/* Due after that. Where slices are gathered, the values become the whole frame, of which the slices
 * up to this one have come. */
void gmm_stage_element_add_slice(GmmStageElement *self, GmmSlice slice, GmmStageInput *input);

/* A mapped buffer for the frame that `input` ends, with its metadata but not flagged GAP. */
GstFlowReturn gmm_stage_element_new_output(GmmStageElement *self, GmmOutputPool *pool, gsize size,
                                           GstBuffer *input, GmmSlice slice, GstBuffer **output,
                                           GstMapInfo *map, GError **error);
