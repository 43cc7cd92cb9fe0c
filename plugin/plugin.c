#include <gst/gst.h>

#define PACKAGE "gst-gpumatmul"

/* The registry caches what is registered here, so none of it may depend on the driver. */
static gboolean plugin_init(GstPlugin *plugin) {
  return TRUE;
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, gpumatmul,
                  "Low-latency matrix products on GPUs and CPUs", plugin_init, GMM_VERSION,
                  "MIT/X11", PACKAGE, PACKAGE)
