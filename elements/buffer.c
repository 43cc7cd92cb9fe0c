#include "elements/buffer.h"

#include "core/error.h"

#include <gst/video/video.h>

static gboolean refuse_size(const GmmFormat *format, gsize size, gsize expected, GError **error) {
  g_autofree char *shape = gmm_shape_describe(&format->shape);
  return gmm_fail(error, GMM_ERROR_FRAME,
                  "a buffer has %zu bytes, but its caps promise %zu (%s values of %s)", size,
                  expected, shape, gmm_type_name(format->encoding.type));
}

/* Finds the rows of a video frame. */
static gboolean lay_out_video(GmmEncoding *encoding, gsize *offset, GstBuffer *buffer,
                              const GmmFormat *format, GError **error) {
  gsize height = format->shape.axes[0];
  gsize width = format->shape.axes[1];
  gsize row_bytes = width * gmm_type_size(encoding->type);
  gsize stride = GST_ROUND_UP_4(row_bytes);
  gsize size = gst_buffer_get_size(buffer);
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  if (meta) {
    if (meta->width != width || meta->height != height || meta->stride[0] < (gssize)row_bytes)
      return gmm_fail(
          error, GMM_ERROR_FRAME,
          "a buffer's video meta has %u rows of %u pixels, %d bytes apart, but its caps "
          "promise %zu rows of %zu",
          meta->height, meta->width, meta->stride[0], height, width);
    stride = (gsize)meta->stride[0];
    *offset = meta->offset[0];
  }
  /* Without a meta, a larger buffer has rows that lie nobody knows where. */
  if (*offset > size || size - *offset < stride * (height - 1) + row_bytes ||
      (!meta && size > stride * height))
    return refuse_size(format, size, *offset + stride * height, error);
  if (stride != row_bytes) {
    encoding->row_values = width;
    encoding->row_stride = stride;
  }
  return TRUE;
}

/* Fills in all but the address, which is `offset` bytes into the buffer. */
static gboolean lay_out(GmmValues *values, gsize *offset, GstBuffer *buffer,
                        const GmmFormat *format, GError **error) {
  *values = (GmmValues){.count = gmm_shape_count(&format->shape), .encoding = format->encoding};
  *offset = 0;
  if (format->media == GMM_MEDIA_VIDEO)
    return lay_out_video(&values->encoding, offset, buffer, format, error);

  gsize size = gst_buffer_get_size(buffer);
  gsize unit = values->count * gmm_type_size(format->encoding.type);
  if (format->media == GMM_MEDIA_TENSOR)
    return size == unit || refuse_size(format, size, unit, error);
  if (size % unit != 0)
    return gmm_fail(error, GMM_ERROR_FRAME,
                    "an audio buffer has %zu bytes, which is no whole number of instants of %zu "
                    "bytes (%zu channels)",
                    size, unit, values->count);
  values->count *= size / unit;
  return TRUE;
}

gboolean gmm_buffer_map(GmmMappedBuffer *mapped, GstBuffer *buffer, const GmmFormat *format,
                        GError **error) {
  gsize offset;
  mapped->buffer = NULL;
  if (!lay_out(&mapped->values, &offset, buffer, format, error))
    return FALSE;
  if (!gst_buffer_map(buffer, &mapped->map, GST_MAP_READ))
    return gmm_fail(error, GMM_ERROR_FRAME, "a buffer's memory cannot be read");
  mapped->buffer = buffer;
  mapped->values.data = offset > 0 ? mapped->map.data + offset : mapped->map.data;
  return TRUE;
}

void gmm_buffer_unmap(GmmMappedBuffer *mapped) {
  if (mapped->buffer)
    gst_buffer_unmap(g_steal_pointer(&mapped->buffer), &mapped->map);
}
