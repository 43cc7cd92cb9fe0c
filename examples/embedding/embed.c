/* gpumatmul inside a C program: a matrix from memory, frames in, vectors out, a swap, statistics
 * and an error. It checks each result, and fails if one is wrong.
 *
 *   cc embed.c -o embed $(pkg-config --cflags --libs gstreamer-app-1.0)
 */
#include <gst/app/app.h>
#include <stdlib.h>

enum { INPUTS = 3, OUTPUTS = 2 };

/* `dimensions` lists the innermost axis first: the reverse of a C array's. */
#define TENSOR(dimensions)                                                                         \
  "other/tensors,format=static,num_tensors=1,types=float32,dimensions=(string)" dimensions

#define PIPELINE                                                                                   \
  "appsrc name=camera format=time caps=\"" TENSOR(                                                 \
      "3") ",framerate=1000/1\" "                                                                  \
           "! gpumatmul name=product ! appsink name=mirror sync=false"

typedef float Matrix[OUTPUTS][INPUTS];

static const Matrix first = {{1, 0, 0.5F}, {0, 1, -1}};
static const Matrix second = {{2, 0, 1}, {0, -1, 4}};

typedef struct {
  GstElement *camera, *product, *mirror;
  GstBus *bus;
  guint64 frames;     /* pushed so far */
  guint64 swapped_at; /* the first frame that used the second matrix, once that is announced */
  GError *error;      /* the first from the pipeline */
} App;

static void require(const App *app, gboolean condition, const char *otherwise) {
  if (condition)
    return;
  g_printerr("embed: %s\n", app->error ? app->error->message : otherwise);
  exit(EXIT_FAILURE);
}

/* The element reads the sample later, on a thread of its own, so it gets a copy. */
static void set_matrix(const App *app, const Matrix matrix) {
  g_autoptr(GstBuffer) buffer = gst_buffer_new_memdup(matrix, sizeof(Matrix));
  g_autoptr(GstCaps) caps = gst_caps_from_string(TENSOR("3:2"));
  g_autoptr(GstSample) sample = gst_sample_new(buffer, caps, NULL, NULL);
  g_object_set(app->product, "matrix-sample", sample, NULL);
}

/* Errors, warnings and swaps are told only on the bus. A refused swap is a warning, after which
 * the old matrix stays in use; this program gives up on that too. */
static void read_bus(App *app) {
  while (!app->error) {
    g_autoptr(GstMessage) message = gst_bus_pop(app->bus);
    if (!message)
      return;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
      gst_message_parse_error(message, &app->error, NULL);
    else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING)
      gst_message_parse_warning(message, &app->error, NULL);
    else if (gst_message_has_name(message, "gpumatmul-swap"))
      gst_structure_get_uint64(gst_message_get_structure(message), "offset", &app->swapped_at);
  }
}

/* One frame in, one vector out. FALSE leaves the cause in app->error. */
static gboolean multiply(App *app, const float *x, gsize count, float y[OUTPUTS]) {
  GstBuffer *frame = gst_buffer_new_memdup(x, count * sizeof(float));
  GST_BUFFER_OFFSET(frame) = app->frames++;
  gst_app_src_push_buffer(GST_APP_SRC(app->camera), frame);
  /* Short waits, since no result comes from a pipeline that has failed. */
  while (!app->error) {
    g_autoptr(GstSample) result =
        gst_app_sink_try_pull_sample(GST_APP_SINK(app->mirror), 100 * GST_MSECOND);
    read_bus(app);
    if (result) {
      gst_buffer_extract(gst_sample_get_buffer(result), 0, y, OUTPUTS * sizeof(float));
      return !app->error;
    }
  }
  return FALSE;
}

/* These values are small multiples of a half, so no sum is rounded. */
static gboolean is_product(const float y[OUTPUTS], const Matrix matrix, const float x[INPUTS]) {
  for (int row = 0; row < OUTPUTS; row++)
    if (y[row] != matrix[row][0] * x[0] + matrix[row][1] * x[1] + matrix[row][2] * x[2])
      return FALSE;
  return TRUE;
}

/* Setting the matrix returns at once, and frames use the old one until the new one is loaded. */
static void swap(App *app, const float x[INPUTS]) {
  set_matrix(app, second);
  guint64 old_results = app->frames;
  float y[OUTPUTS] = {0};
  while (app->swapped_at == GST_BUFFER_OFFSET_NONE) {
    require(app, multiply(app, x, INPUTS, y), "no result");
    if (is_product(y, first, x))
      old_results++;
    else
      require(app, is_product(y, second, x), "a result is from neither matrix");
  }
  require(app, app->swapped_at == old_results, "the swap was announced for another frame");
  g_print("From frame %" G_GUINT64_FORMAT " on: %g %g\n", app->swapped_at, y[0], y[1]);
}

static void show_stats(const App *app) {
  GstStructure *stats = NULL;
  guint64 frames = 0;
  guint64 median = 0;
  g_object_get(app->product, "stats", &stats, NULL);
  gst_structure_get_uint64(stats, "frames", &frames);
  gst_structure_get_uint64(stats, "latency-p50", &median);
  g_print("%" G_GUINT64_FORMAT " frames on %s, with a median latency of %" G_GUINT64_FORMAT " ns\n",
          frames, gst_structure_get_string(stats, "backend"), median);
  gst_structure_free(stats);
  require(app, frames == app->frames, "the statistics count other frames");
}

int main(int argc, char **argv) {
  gst_init(&argc, &argv);
  App app = {.swapped_at = GST_BUFFER_OFFSET_NONE};
  g_autoptr(GstElement) pipeline = gst_parse_launch(PIPELINE, &app.error);
  require(&app, !app.error, "no pipeline");
  g_autoptr(GstBus) bus = app.bus = gst_element_get_bus(pipeline);
  g_autoptr(GstElement) camera = app.camera = gst_bin_get_by_name(GST_BIN(pipeline), "camera");
  g_autoptr(GstElement) product = app.product = gst_bin_get_by_name(GST_BIN(pipeline), "product");
  g_autoptr(GstElement) mirror = app.mirror = gst_bin_get_by_name(GST_BIN(pipeline), "mirror");

  /* The matrix is loaded on the way to PLAYING, so set it first. */
  set_matrix(&app, first);
  GstStateChangeReturn started = gst_element_set_state(pipeline, GST_STATE_PLAYING);
  read_bus(&app);
  require(&app, started != GST_STATE_CHANGE_FAILURE, "the pipeline did not start");

  const float x[INPUTS] = {1, 2, 3};
  float y[OUTPUTS] = {0};
  require(&app, multiply(&app, x, INPUTS, y) && is_product(y, first, x), "a result is wrong");
  g_print("Frame 0: %g %g\n", y[0], y[1]);
  swap(&app, x);
  show_stats(&app);

  /* A frame that is too short gives an error, and never a vector. */
  gboolean multiplied = multiply(&app, x, INPUTS - 1, y);
  require(&app,
          !multiplied && g_error_matches(app.error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT),
          "a short frame was multiplied");
  g_print("Refused, as it should be: %s\n", app.error->message);
  g_error_free(app.error);

  gst_element_set_state(pipeline, GST_STATE_NULL);
  return EXIT_SUCCESS;
}
