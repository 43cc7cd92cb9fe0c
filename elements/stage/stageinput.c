#include "elements/stage/stageinput.h"

gboolean gmm_stage_element_gather(GmmStageElement *self, const GmmStreamFormat *format,
                                  GError **error) {
  GmmType type = gmm_encoding_exact_type(&format->encoding);
  GmmShape frame = {1, {gmm_shape_count(&format->shape) * self->slicer.slices}};
  if (self->gathered && self->gathered->type == type)
    return TRUE;
  gmm_slicer_spoil(&self->slicer);
  g_clear_pointer(&self->gathered, gmm_array_unref);
  self->gathered = gmm_array_new(type, &frame, error);
  return self->gathered != NULL;
}

gboolean gmm_stage_element_read(GmmStageElement *self, GstBuffer *buffer,
                                const GmmStreamFormat *format, GmmSlice slice, GmmStageInput *input,
                                GError **error) {
  if (slice.flags & GST_BUFFER_FLAG_GAP)
    return TRUE;
  if (!gmm_buffer_map_full(&input->mapped, buffer, format,
                           self->memory_checked ? GMM_MAP_TRUSTED : 0, error))
    return FALSE;
  self->memory_checked = TRUE;
  input->values = &input->mapped.values;
  return TRUE;
}

void gmm_stage_element_add_slice(GmmStageElement *self, GmmSlice slice, GmmStageInput *input) {
  const GmmValues *values = input->values;
  const GmmArray *frame = self->gathered;
  if (!frame || !values)
    return;
  gsize bytes = values->count * gmm_type_size(frame->type);
  gmm_values_read(values, 0, values->count, frame->type, (char *)frame->data + slice.index * bytes);
  input->gathered = gmm_values_of(frame->type, frame->data, frame->shape.axes[0]);
  input->values = &input->gathered;
}

GstFlowReturn gmm_stage_element_new_output(GmmStageElement *self, GmmOutputPool *pool, gsize size,
                                           GstBuffer *input, GmmSlice slice, GstBuffer **output,
                                           GstMapInfo *map, GError **error) {
  GstFlowReturn outcome = gmm_output_pool_acquire(pool, size, output, map, error);
  if (G_UNLIKELY(outcome != GST_FLOW_OK))
    return outcome;
  GST_BASE_TRANSFORM_GET_CLASS(self)->copy_metadata(&self->parent, input, *output);
  GST_BUFFER_FLAG_SET(*output, slice.flags);
  GST_BUFFER_FLAG_UNSET(*output,
                        GST_BUFFER_FLAG_GAP | (slice.index > 0 ? GST_BUFFER_FLAG_MARKER : 0));
  return GST_FLOW_OK;
}
