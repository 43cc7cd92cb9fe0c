/* What aocalibrate, aointegrator and aomirror add to a loop, against plain loops in doubles. A
 * size's inputs are a GRAY16 frame's pixels, and its outputs are the values of a command. */
#include "core/error.h"
#include "core/memory.h"
#include "tools/bench/clock.h"
#include "tools/bench/properties.h"
#include "tools/bench/rig.h"
#include "tools/bench/suites/suite.h"

#include <math.h>

#define FRAMES 5000
#define DISTINCT_FRAMES 32
#define TARGET_US 10
#define TOLERANCE 1e-5
#define GAIN 0.4
#define LEAK 0.01
#define LIMIT 2.0
#define STROKE 1.5

static const GmmSize default_sizes[] = {{2500, 14400}, {0, 0}};

enum { CALIBRATE, INTEGRATE, MIRROR, N_STAGES };

static const char *const factories[] = {"aocalibrate", "aointegrator", "aomirror"};

typedef struct {
  gsize height, pixels, outputs;
  GmmArray *dark, *mask, *reference, *offset; /* float32 */
  GstBuffer *frames[DISTINCT_FRAMES], *residuals[DISTINCT_FRAMES];
} Scene;

typedef struct {
  const Scene *scene;
  guint stages; /* a bit for each element that takes part */
  gboolean compact;
} Entry;

/* An element between two pads of ours. */
typedef struct Stage {
  GstElement *element;
  GstPad *source, *sink;
  GstBuffer *input; /* NULL where it is the result of the stage before */
  GstBuffer *result;
  struct Stage *next;
  gint64 finished;
} Stage;

typedef struct {
  Stage stages[N_STAGES];
  double *expected[N_STAGES]; /* the integrator's is its state too */
  gsize counts[N_STAGES];
  guint64 digests[DISTINCT_FRAMES]; /* of each frame's signal, once that has been checked */
  double error;
} Loop;

/* The scene */

static GmmArray *new_random(gsize rows, gsize columns, double least, double most, GRand *dice,
                            GError **error) {
  GmmArray *array = gmm_array_new(GMM_FLOAT32, &(GmmShape){2, {rows, columns}}, error);
  for (gsize i = 0; array && i < rows * columns; i++)
    ((float *)array->data)[i] = (float)g_rand_double_range(dice, least, most);
  return array;
}

/* A pyramid sensor's four pupils, and a reference that sums to 1 inside them. */
static void draw_pupils(Scene *scene) {
  float *mask = scene->mask->data;
  float *reference = scene->reference->data;
  gsize width = scene->pixels / scene->height;
  double sum = 0;
  for (gsize i = 0; i < scene->pixels; i++) {
    gsize row = i / width;
    double y = fmod(2 * ((double)row + 0.5) / (double)scene->height, 1) - 0.5;
    double x = fmod(2 * ((double)(i % width) + 0.5) / (double)width, 1) - 0.5;
    mask[i] = i == 0 || hypot(x, y) < 0.48 ? 1 : 0;
    sum += mask[i] * reference[i];
  }
  for (gsize i = 0; i < scene->pixels; i++)
    reference[i] = (float)(reference[i] / sum);
}

static gboolean set_scene(Scene *scene, GmmSize size, GError **error) {
  g_autoptr(GRand) dice = g_rand_new_with_seed(1);
  *scene = (Scene){
      .height = (gsize)sqrt((double)size.inputs), .pixels = size.inputs, .outputs = size.outputs};
  while (size.inputs % scene->height != 0)
    scene->height--;
  gsize width = size.inputs / scene->height;
  gsize stride = GST_ROUND_UP_2(width);
  if (!gmm_memory_check((size.inputs + size.outputs) * 16 * DISTINCT_FRAMES, error))
    return FALSE;
  scene->dark = new_random(scene->height, width, 90, 110, dice, error);
  scene->mask = scene->dark ? new_random(scene->height, width, 0, 1, dice, error) : NULL;
  scene->reference = scene->mask ? new_random(scene->height, width, 0.5, 1, dice, error) : NULL;
  scene->offset = scene->reference ? new_random(1, size.outputs, -0.2, 0.2, dice, error) : NULL;
  if (!scene->offset)
    return FALSE;
  draw_pupils(scene);
  for (guint k = 0; k < DISTINCT_FRAMES; k++) {
    guint16 *counts = g_new(guint16, scene->height * stride);
    float *residual = g_new(float, size.outputs);
    for (gsize i = 0; i < scene->height * stride; i++)
      counts[i] = GUINT16_TO_LE((guint16)g_rand_int_range(dice, 200, 4096));
    for (gsize i = 0; i < size.outputs; i++)
      residual[i] = (float)g_rand_double_range(dice, -1, 1);
    scene->frames[k] = gst_buffer_new_wrapped(counts, scene->height * stride * sizeof *counts);
    scene->residuals[k] = gst_buffer_new_wrapped(residual, size.outputs * sizeof *residual);
  }
  return TRUE;
}

static void clear_scene(Scene *scene) {
  g_clear_pointer(&scene->dark, gmm_array_unref);
  g_clear_pointer(&scene->mask, gmm_array_unref);
  g_clear_pointer(&scene->reference, gmm_array_unref);
  g_clear_pointer(&scene->offset, gmm_array_unref);
  for (guint k = 0; k < DISTINCT_FRAMES; k++) {
    gst_clear_buffer(&scene->frames[k]);
    gst_clear_buffer(&scene->residuals[k]);
  }
}

/* The plain loops, which are the reference too */

static void calibrate_plainly(const Entry *entry, Loop *loop, const guint16 *counts) {
  const Scene *scene = entry->scene;
  const float *dark = scene->dark->data;
  const float *mask = scene->mask->data;
  const float *reference = scene->reference->data;
  double *signal = loop->expected[CALIBRATE];
  gsize width = scene->pixels / scene->height;
  double flux = 0;
  for (gsize row = 0, i = 0; row < scene->height; row++, counts += GST_ROUND_UP_2(width)) {
    for (gsize column = 0; column < width; column++, i++) {
      signal[i] = ((double)GUINT16_FROM_LE(counts[column]) - dark[i]) * mask[i];
      flux += signal[i];
    }
  }
  gsize given = 0;
  for (gsize i = 0; i < scene->pixels; i++) {
    if (!entry->compact || mask[i] != 0)
      signal[given++] = signal[i] / flux - reference[i] * mask[i];
  }
  loop->counts[CALIBRATE] = given;
}

static void control_plainly(const Entry *entry, Loop *loop, const float *x) {
  const float *offset = entry->scene->offset->data;
  double *command = loop->expected[INTEGRATE];
  for (gsize i = 0; i < entry->scene->outputs; i++) {
    command[i] = CLAMP((1 - LEAK) * command[i] - GAIN * x[i], -LIMIT, LIMIT);
    double wanted = (entry->stages & 1U << INTEGRATE ? command[i] : x[i]) + offset[i];
    loop->expected[MIRROR][i] = CLAMP(wanted, -STROKE, STROKE);
  }
  loop->counts[INTEGRATE] = loop->counts[MIRROR] = entry->scene->outputs;
}

static void work_plainly(const Entry *entry, Loop *loop, gsize index, guint stages) {
  GstBuffer *frame = entry->scene->frames[index];
  GstBuffer *residual = entry->scene->residuals[index];
  GstMapInfo map;
  if (stages & 1U << CALIBRATE && gst_buffer_map(frame, &map, GST_MAP_READ)) {
    calibrate_plainly(entry, loop, (const guint16 *)map.data);
    gst_buffer_unmap(frame, &map);
  }
  if (stages & ~(1U << CALIBRATE) && gst_buffer_map(residual, &map, GST_MAP_READ)) {
    control_plainly(entry, loop, (const float *)map.data);
    gst_buffer_unmap(residual, &map);
  }
}

static gboolean step_plainly(GmmContender *self, GmmStep *step, GError **error) {
  const Entry *entry = self->settings;
  work_plainly(entry, self->state, step->start, entry->stages);
  return TRUE;
}

static gboolean open_plainly(GmmContender *self, GError **error) {
  const Scene *scene = ((const Entry *)self->settings)->scene;
  Loop *loop = self->state = g_new0(Loop, 1);
  for (guint i = 0; i < N_STAGES; i++)
    loop->expected[i] = g_new0(double, i == CALIBRATE ? scene->pixels : scene->outputs);
  return TRUE;
}

/* The elements */

static GstFlowReturn receive(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  Stage *stage = GST_PAD_ELEMENT_PRIVATE(pad);
  Stage *next = stage->next;
  stage->result = buffer;
  if (next)
    return gst_pad_push(next->source, gst_buffer_ref(next->input ? next->input : buffer));
  stage->finished = gmm_now();
  return GST_FLOW_OK;
}

static void set_sample(GstElement *element, const char *property, const GmmArray *array) {
  g_autoptr(GstBuffer) buffer =
      gst_buffer_new_memdup(array->data, gmm_shape_count(&array->shape) * sizeof(float));
  g_autoptr(GstCaps) caps = gmm_float_tensor_caps(array->shape.axes[0], array->shape.axes[1]);
  g_autoptr(GstSample) sample = gst_sample_new(buffer, caps, NULL, NULL);
  g_object_set(element, property, sample, NULL);
}

/* Gives the input's caps. */
static GstCaps *configure(GstElement *element, guint stage, const Entry *entry) {
  const Scene *scene = entry->scene;
  if (stage == CALIBRATE) {
    set_sample(element, "dark-sample", scene->dark);
    set_sample(element, "mask-sample", scene->mask);
    set_sample(element, "reference-sample", scene->reference);
    g_object_set(element, "normalize", TRUE, "compact", entry->compact, NULL);
    return gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING, "GRAY16_LE", "height",
                               G_TYPE_INT, (int)scene->height, "width", G_TYPE_INT,
                               (int)(scene->pixels / scene->height), NULL);
  }
  if (stage == INTEGRATE) {
    g_object_set(element, "gain", GAIN, "leak", LEAK, "limit", LIMIT, NULL);
  } else {
    set_sample(element, "offset-sample", scene->offset);
    g_object_set(element, "min", -STROKE, "max", STROKE, NULL);
  }
  return gmm_float_tensor_caps(1, scene->outputs);
}

static gboolean start_stage(Stage *stage, GstCaps *caps) {
  g_autoptr(GstPad) input = gst_element_get_static_pad(stage->element, "sink");
  g_autoptr(GstPad) output = gst_element_get_static_pad(stage->element, "src");
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  stage->source = gst_object_ref_sink(gst_pad_new("frames", GST_PAD_SRC));
  stage->sink = gst_object_ref_sink(gst_pad_new("results", GST_PAD_SINK));
  gst_pad_set_element_private(stage->sink, stage);
  gst_pad_set_chain_function(stage->sink, receive);
  return gst_pad_link(stage->source, input) == GST_PAD_LINK_OK &&
         gst_pad_link(output, stage->sink) == GST_PAD_LINK_OK &&
         gst_pad_set_active(stage->sink, TRUE) && gst_pad_set_active(stage->source, TRUE) &&
         gst_element_set_state(stage->element, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE &&
         gst_pad_push_event(stage->source, gst_event_new_stream_start("bench")) &&
         gst_pad_push_event(stage->source, gst_event_new_caps(caps)) &&
         gst_pad_push_event(stage->source, gst_event_new_segment(&segment));
}

static gboolean open_elements(GmmContender *self, GError **error) {
  const Entry *entry = self->settings;
  open_plainly(self, error);
  Stage *previous = NULL;
  for (guint i = 0; i < N_STAGES; i++) {
    Stage *stage = &((Loop *)self->state)->stages[i];
    if (!(entry->stages & 1U << i))
      continue;
    if (previous)
      previous->next = stage;
    previous = stage;
    stage->element = gmm_make_element(factories[i], error);
    if (!stage->element)
      return FALSE;
    g_autoptr(GstCaps) caps = configure(stage->element, i, entry);
    if (!start_stage(stage, caps))
      return gmm_fail(error, GMM_ERROR_SETTINGS, "%s did not start", factories[i]);
  }
  return TRUE;
}

/* ‖result − expected‖ / ‖expected‖; infinite for a NaN or a wrong size. */
static double find_error(GstBuffer *result, const double *expected, gsize count) {
  GstMapInfo map;
  if (gst_buffer_get_size(result) != count * sizeof(float) ||
      !gst_buffer_map(result, &map, GST_MAP_READ))
    return INFINITY;
  double wrong = 0;
  double whole = 0;
  for (gsize i = 0; i < count; i++) {
    double difference = ((const float *)map.data)[i] - expected[i];
    wrong += difference * difference;
    whole += expected[i] * expected[i];
  }
  gst_buffer_unmap(result, &map);
  return isnan(wrong) ? INFINITY : wrong > 0 ? sqrt(wrong / whole) : 0;
}

static guint64 digest(GstBuffer *result) {
  GstMapInfo map;
  guint64 hash = 1;
  if (!gst_buffer_map(result, &map, GST_MAP_READ))
    return 0;
  for (gsize i = 0; i < map.size / sizeof(guint32); i++)
    hash = (hash ^ ((const guint32 *)map.data)[i]) * G_GUINT64_CONSTANT(0x100000001b3);
  gst_buffer_unmap(result, &map);
  return hash;
}

/* A signal that is the same as one already checked is not worked out again: the plain loops would
 * push the element's tables out of the cache. */
static void check_results(const Entry *entry, Loop *loop, gsize index) {
  guint stages = entry->stages;
  if (stages & 1U << CALIBRATE) {
    guint64 hash = digest(loop->stages[CALIBRATE].result);
    if (hash != 0 && hash == loop->digests[index])
      stages &= ~(1U << CALIBRATE);
    loop->digests[index] = hash;
  }
  work_plainly(entry, loop, index, stages);
  for (guint i = 0; i < N_STAGES; i++) {
    g_autoptr(GstBuffer) result = g_steal_pointer(&loop->stages[i].result);
    if (stages & 1U << i)
      loop->error = fmax(loop->error, find_error(result, loop->expected[i], loop->counts[i]));
  }
}

/* As in a pipeline, each element is called from within the push of the one before. A product would
 * lie between the first two, so each gets its own input; the mirror gets the integrator's result.
 * The time runs from the first push to the last result. */
static gboolean step_elements(GmmContender *self, GmmStep *step, GError **error) {
  const Entry *entry = self->settings;
  Loop *loop = self->state;
  GstBuffer *residual = entry->scene->residuals[step->start];
  loop->stages[CALIBRATE].input = entry->scene->frames[step->start];
  loop->stages[INTEGRATE].input = residual;
  loop->stages[MIRROR].input = entry->stages & 1U << INTEGRATE ? NULL : residual;
  const Stage *first = &loop->stages[g_bit_nth_lsf(entry->stages, -1)];
  const Stage *last = &loop->stages[g_bit_nth_msf(entry->stages, -1)];
  if (gst_pad_push(first->source, gst_buffer_ref(first->input)) != GST_FLOW_OK || !last->result)
    return gmm_fail(error, GMM_ERROR_FRAME, "an element gave no result");
  step->end = last->finished;
  check_results(self->settings, loop, step->start);
  self->row.figures[GMM_FIGURE_ERROR] = loop->error;
  self->row.figures[GMM_FIGURE_TOLERANCE] = TOLERANCE;
  return TRUE;
}

static void close_loop(GmmContender *self) {
  Loop *loop = g_steal_pointer(&self->state);
  for (guint i = 0; i < N_STAGES; i++) {
    Stage *stage = &loop->stages[i];
    if (stage->element)
      gst_element_set_state(stage->element, GST_STATE_NULL);
    gst_clear_buffer(&stage->result);
    gst_clear_object(&stage->element);
    gst_clear_object(&stage->source);
    gst_clear_object(&stage->sink);
    g_free(loop->expected[i]);
  }
  g_free(loop);
}

static const GmmContenderOps plain_ops = {
    .open = open_plainly, .step = step_plainly, .close = close_loop};
static const GmmContenderOps element_ops = {
    .open = open_elements, .step = step_elements, .close = close_loop};

/* The race */

static GmmRow *enter(GmmRace *race, const char *name, const GmmContenderOps *ops, Entry entry) {
  GmmContender *contender = gmm_race_add(race, name, ops, &entry, sizeof entry);
  contender->gives_no_result = TRUE; /* none that is a product: each step checks its own */
  return &contender->row;
}

static void race_on(const GmmBench *bench, const Scene *scene, GmmProblem *problem) {
  const guint all = (1U << N_STAGES) - 1;
  g_auto(GmmRace) race = {.options = bench->options,
                          .problem = problem,
                          .backend = "cpu",
                          .steps = bench->options->frames > 0 ? bench->options->frames : FRAMES};
  enter(&race, "plain loops in doubles", &plain_ops, (Entry){scene, all, FALSE});
  for (guint i = 0; i < N_STAGES; i++)
    enter(&race, factories[i], &element_ops, (Entry){scene, 1U << i, FALSE});
  GmmRow *together = enter(&race, "all three", &element_ops, (Entry){scene, all, FALSE});
  enter(&race, "all three, compact=true", &element_ops, (Entry){scene, all, TRUE});
  gmm_race_run(&race);
  if (scene->outputs == default_sizes[0].outputs && scene->pixels == default_sizes[0].inputs)
    gmm_row_add_target(together, GMM_FIGURE_P50, TARGET_US, "2% of a period at 2 kHz");
  for (guint i = 0; i < race.contenders->len; i++) {
    GmmRow *row = &gmm_race_contender(&race, i)->row;
    if (gmm_row_figure(row, GMM_FIGURE_ERROR) > TOLERANCE)
      gmm_row_conclude(row, GMM_ROW_WRONG, "the error is above %.0e", TOLERANCE);
    gmm_report_row(bench->report, row);
  }
}

static void run(const GmmBench *bench, const GmmSize *sizes, guint n_sizes) {
  GmmSize own = {0};
  if (bench->matrix)
    own = (GmmSize){bench->matrix->shape.axes[0], bench->matrix->shape.axes[1]};
  for (guint i = 0; i < (bench->matrix ? 1 : n_sizes); i++) {
    GmmSize size = bench->matrix ? own : sizes[i];
    Scene scene;
    g_autoptr(GError) error = NULL;
    gmm_report_section(bench->report, &(GmmSection){"ao", "cpu", "frame", size});
    /* The race only counts out the frames, which the scene holds. */
    if (set_scene(&scene, size, &error))
      race_on(
          bench, &scene,
          &(GmmProblem){
              .size = {1, 0}, .step_frames = 1, .n_starts = DISTINCT_FRAMES, .frames = scene.dark});
    else
      gmm_report_absence(bench->report, "all rows", GMM_ROW_FAILED, error->message);
    clear_scene(&scene);
  }
}

const GmmSuite gmm_ao_suite = {.name = "ao", .sizes = default_sizes, .run = run};
