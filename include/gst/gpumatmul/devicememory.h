/* Hands CUDA device memory to the gpumatmul plugin's elements as a GstBuffer.
 *
 * There is no library to link besides GStreamer: the function below calls into the plugin. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_GPUMATMUL_DEVICE_ALLOCATOR "GpuMatmulDevice"

/* Wraps `size` bytes of device memory, without copying them. gpumatmul and gputrisolve read the
 * buffer in place; any other element that maps it gets a copy on the host.
 *
 * Whatever writes the memory must have ended before the buffer is pushed, and must not start again
 * before `notify` is called with `user_data`. `notify` may be NULL.
 *
 * Returns NULL and sets `error` if the range is not device memory, or if there is no GPU or no
 * plugin. `notify` is not called then. */
static inline GstBuffer *gst_gpumatmul_wrap_device_memory(gconstpointer pointer, gsize size,
                                                          gpointer user_data, GDestroyNotify notify,
                                                          GError **error) {
  GstAllocator *allocator = gst_allocator_find(GST_GPUMATMUL_DEVICE_ALLOCATOR);
  GstBuffer *buffer = NULL;
  if (!allocator) {
    GstPlugin *plugin = gst_plugin_load_by_name("gpumatmul");
    if (plugin)
      gst_object_unref(plugin);
    allocator = gst_allocator_find(GST_GPUMATMUL_DEVICE_ALLOCATOR);
  }
  if (!allocator) {
    g_set_error_literal(error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN,
                        "the gpumatmul plugin is not installed, or not in GST_PLUGIN_PATH");
    return NULL;
  }
  g_signal_emit_by_name(allocator, "wrap", pointer, (guint64)size, user_data, notify, error,
                        &buffer);
  gst_object_unref(allocator);
  return buffer;
}

G_END_DECLS
