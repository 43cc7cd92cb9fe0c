#include "tools/programs/bench/whole-loop/elements.h"

#include "core/base/error.h"
#include "tools/programs/bench/element.h"
#include "tools/programs/common/properties.h"

/* With either sensor. */
#define LOOP_ELEMENTS 5

char *gmm_loop_launch_line(const GmmLoopModel *model) {
  guint across = model->design.side / GMM_SUBAPERTURE_SIDE;
  GString *line = g_string_new("aocalibrate name=pixels ! ");
  if (model->valid)
    g_string_append_printf(line, "aoslopes name=slopes subapertures=%ux%u ! ", across, across);
  g_string_append(line, "gpumatmul name=first ! aointegrator name=integrator ! ");
  if (model->second)
    g_string_append(line, "gpumatmul name=second ! ");
  g_string_append(line, "aomirror name=command");
  return g_string_free(line, FALSE);
}

GstElement *gmm_loop_pipeline_find(GstElement *pipeline, const char *name) {
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
  return element;
}

static gboolean set_up_product(GstElement *product, const GmmLoopSetup *setup, GmmArray *matrix,
                               GError **error) {
  if (!gmm_set_property(product, "backend", setup->backend, error) ||
      (setup->mode.resident &&
       !gmm_set_property(product, setup->fused ? "fuse" : "resident", "true", error)) ||
      (setup->mode.half && !gmm_set_property(product, "precision", "half", error)) ||
      !gmm_set_properties(product, setup->properties, error))
    return FALSE;
  gmm_set_matrix_sample(product, matrix);
  return TRUE;
}

static gboolean set_up_sensor(GstElement *pipeline, const GmmLoopSetup *setup, GError **error) {
  const GmmLoopModel *model = setup->model;
  GstElement *pixels = gmm_loop_pipeline_find(pipeline, "pixels");
  gmm_set_sample(pixels, "dark-sample", model->dark);
  if (model->valid) {
    gmm_set_sample(gmm_loop_pipeline_find(pipeline, "slopes"), "valid-sample", model->valid);
    g_object_set(gmm_loop_pipeline_find(pipeline, "slopes"), "threshold",
                 (double)GMM_LOOP_THRESHOLD, NULL);
  } else {
    gmm_set_sample(pixels, "reference-sample", model->reference);
    g_object_set(pixels, "normalize", TRUE, NULL);
  }
  g_autofree char *slices = g_strdup_printf("%u", setup->mode.slices);
  return setup->mode.slices <= 1 || gmm_set_property(pixels, "slices", slices, error);
}

gboolean gmm_loop_pipeline_set_up(GstElement *pipeline, const GmmLoopSetup *setup, GError **error) {
  const GmmLoopModel *model = setup->model;
  GstElement *first = gmm_loop_pipeline_find(pipeline, "first");
  GstElement *second = gmm_loop_pipeline_find(pipeline, "second");
  g_object_set(gmm_loop_pipeline_find(pipeline, "integrator"), "gain", (double)GMM_LOOP_GAIN,
               "leak", (double)GMM_LOOP_LEAK, "limit", (double)model->limit, NULL);
  g_object_set(gmm_loop_pipeline_find(pipeline, "command"), "min", (double)-model->stroke, "max",
               (double)model->stroke, NULL);
  return set_up_sensor(pipeline, setup, error) &&
         set_up_product(first, setup, model->first[0], error) &&
         (!second || set_up_product(second, setup, model->second, error));
}

GstElement *gmm_loop_pipeline_new(const GmmLoopSetup *setup, const char *tail, GError **error) {
  g_autofree char *loop = gmm_loop_launch_line(setup->model);
  g_autofree char *line = g_strjoin(" ! ", loop, tail, NULL);
  g_autoptr(GstElement) pipeline =
      gst_parse_launch_full(line, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return NULL;
  gst_object_ref_sink(pipeline);
  return gmm_loop_pipeline_set_up(pipeline, setup, error) ? g_steal_pointer(&pipeline) : NULL;
}

gboolean gmm_loop_pipeline_fail(GstElement *pipeline, const char *otherwise, GError **error) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR);
  g_autoptr(GError) posted = NULL;
  if (message)
    gst_message_parse_error(message, &posted, NULL);
  return gmm_fail(error, GMM_ERROR_DEVICE, "%s", posted ? posted->message : otherwise);
}

static gboolean read_product(GstElement *product, const GmmLoopSetup *setup, GmmRow *row,
                             GError **error) {
  g_autoptr(GstStructure) stats = NULL;
  g_object_get(product, "stats", &stats, NULL);
  if (g_strcmp0(gst_structure_get_string(stats, "backend"), setup->backend) != 0)
    return gmm_fail(error, GMM_ERROR_DEVICE, "the %s product did not run on %s",
                    GST_OBJECT_NAME(product), setup->backend);
  guint fused = 0;
  gst_structure_get_uint(stats, "fused", &fused);
  if (setup->fused && fused != LOOP_ELEMENTS)
    return gmm_fail(error, GMM_ERROR_DEVICE, "the %s product is fused with %u elements, not %d",
                    GST_OBJECT_NAME(product), fused, LOOP_ELEMENTS);
  guint64 from_pixels;
  if (gst_structure_get_uint64(stats, "from-pixels", &from_pixels) && from_pixels > 0)
    row->figures[GMM_FIGURE_FROM_PIXELS] = (double)from_pixels;
  guint64 recomputed;
  if (setup->fused && setup->model->second &&
      gst_structure_get_uint64(stats, "recomputed", &recomputed))
    row->figures[GMM_FIGURE_RECOMPUTED] = (double)recomputed;
  return TRUE;
}

gboolean gmm_loop_pipeline_read_stats(GstElement *pipeline, const GmmLoopSetup *setup, GmmRow *row,
                                      GError **error) {
  return read_product(gmm_loop_pipeline_find(pipeline, "first"), setup, row, error) &&
         (!setup->model->second ||
          read_product(gmm_loop_pipeline_find(pipeline, "second"), setup, row, error));
}
