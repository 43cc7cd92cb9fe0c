#include "tests/check/elements/fusing/twins.h"

#include <math.h>

#define TOLERANCE 5e-5

typedef struct {
  char *element;
  GmmWatchKind kind;
  guint buffers[2];
  GstBuffer *seen[2];
  GstMemory *memory[2];
  double largest;
} Watch;

static void free_watch(gpointer data) {
  g_free(((Watch *)data)->element);
  g_free(data);
}

GmmTwins *gmm_twins_new(const char *description, gsize width, gsize height, guint slices) {
  GmmTwins *twins = g_new(GmmTwins, 1);
  *twins = (GmmTwins){.dice = {gmm_test_seed()},
                      .width = width,
                      .height = height,
                      .slices = slices,
                      .type = GMM_UINT16,
                      .watches = g_ptr_array_new_with_free_func(free_watch)};
  for (guint side = 0; side < 2; side++) {
    g_autoptr(GString) text = g_string_new(description);
    /* Under compute-sanitizer, plain kernels beside a resident one take minutes for a trial. */
    gboolean resident = gmm_test_under_compute_sanitizer();
    g_autofree char *properties = g_strdup_printf("backend=%s fuse=%d resident=%d",
                                                  gmm_test_backend()->name, side == 0, resident);
    g_string_replace(text, "FUSE", properties, 0);
    twins->sides[side] = gmm_harness_new("%s", text->str);
  }
  gmm_test_context("%zu×%zu pixels into %s", width, height, description);
  return twins;
}

void gmm_twins_free(GmmTwins *twins) {
  for (guint side = 0; side < 2; side++)
    gmm_harness_free(twins->sides[side]);
  g_ptr_array_unref(twins->watches);
  g_free(twins);
}

GstElement *gmm_twins_element(GmmTwins *twins, guint side, const char *name) {
  GstElement *whole = twins->sides[side]->element;
  if (!GST_IS_BIN(whole))
    return g_str_equal(GST_ELEMENT_NAME(whole), name) ? whole : NULL;
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(whole), name);
  return element;
}

static void await_swap(GmmTwins *twins, guint side, const char *name) {
  gboolean ready = TRUE;
  if (twins->sides[side]->harness)
    g_signal_emit_by_name(gmm_twins_element(twins, side, name), "wait-for-swap", &ready);
  gmm_check(ready, "%s refused a change", name);
}

void gmm_twins_set(GmmTwins *twins, const char *element, const char *property, const char *value) {
  for (guint side = 0; side < 2; side++) {
    gst_util_set_object_arg(G_OBJECT(gmm_twins_element(twins, side, element)), property, value);
    await_swap(twins, side, element);
  }
}

void gmm_twins_set_floats(GmmTwins *twins, const char *element, const char *property, gsize rows,
                          gsize columns, const float *values) {
  g_autoptr(GstBuffer) buffer = gst_buffer_new_memdup(values, rows * columns * sizeof *values);
  g_autofree char *text =
      g_strdup_printf(GMM_TEST_TENSORS ",types=float32,dimensions=(string)%zu:%zu", columns, rows);
  g_autoptr(GstCaps) caps = gst_caps_from_string(text);
  g_autoptr(GstSample) sample = gst_sample_new(buffer, caps, NULL, NULL);
  g_autofree char *name = g_strconcat(property, "-sample", NULL);
  for (guint side = 0; side < 2; side++) {
    g_object_set(gmm_twins_element(twins, side, element), name, sample, NULL);
    await_swap(twins, side, element);
  }
}

void gmm_twins_set_random(GmmTwins *twins, const char *element, const char *property, gsize rows,
                          gsize columns, double middle, double spread) {
  float *values = g_new(float, (rows * columns));
  for (gsize i = 0; i < rows * columns; i++)
    values[i] = (float)(middle + spread * gmm_dice_real(&twins->dice));
  gmm_twins_set_floats(twins, element, property, rows, columns, values);
  g_free(values);
}

void gmm_twins_emit(GmmTwins *twins, const char *element, const char *signal) {
  for (guint side = 0; side < 2; side++)
    g_signal_emit_by_name(gmm_twins_element(twins, side, element), signal);
}

static gboolean is_video(const GmmTwins *twins) {
  return twins->type == GMM_UINT8 || twins->type == GMM_UINT16;
}

void gmm_twins_start(GmmTwins *twins) {
  gsize rows = twins->height / twins->slices;
  g_autofree char *dimensions = g_strdup_printf("%zu:%zu", twins->width, rows);
  for (guint side = 0; side < 2; side++) {
    gmm_harness_start(twins->sides[side]);
    if (is_video(twins))
      gmm_harness_set_video(twins->sides[side], twins->type == GMM_UINT8 ? "GRAY8" : "GRAY16_LE",
                            twins->width, rows);
    else
      gmm_harness_set_tensors(twins->sides[side], gmm_type_name(twins->type), dimensions);
  }
}

void gmm_twins_start_new_stream(GmmTwins *twins) {
  for (guint side = 0; side < 2; side++) {
    g_autofree char *id = g_strdup_printf("%u", (guint)gmm_dice_bits(&twins->dice));
    gst_harness_push_event(twins->sides[side]->harness, gst_event_new_stream_start(id));
  }
}

/* Probes */

static GstBuffer *halve(GstBuffer *buffer) {
  GstMapInfo map;
  gmm_check(gst_buffer_map(buffer, &map, GST_MAP_READWRITE), "a probe cannot write");
  for (gsize i = 0; i < map.size / sizeof(float); i++)
    ((float *)map.data)[i] /= 2;
  gst_buffer_unmap(buffer, &map);
  return buffer;
}

static GstPadProbeReturn look(Watch *watch, guint side, GstPadProbeInfo *info) {
  GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(info);
  gboolean acts = ++watch->buffers[side] % 3 == 0;
  if (watch->kind == GMM_WATCH_READS)
    watch->seen[side] = gst_buffer_copy_deep(buffer);
  else if (watch->kind == GMM_WATCH_KEEPS)
    watch->seen[side] = gst_buffer_ref(buffer);
  else if (watch->kind == GMM_WATCH_KEEPS_MEMORY)
    watch->memory[side] = gst_buffer_get_memory(buffer, 0);
  else if (acts && watch->kind == GMM_WATCH_WRITES)
    info->data = halve(gst_buffer_make_writable(buffer));
  else if (acts && watch->kind == GMM_WATCH_DROPS)
    return GST_PAD_PROBE_DROP;
  else if (acts)
    gst_mini_object_take((GstMiniObject **)&info->data,
                         GST_MINI_OBJECT(halve(gst_buffer_copy_deep(buffer))));
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn look_at_fused(GstPad *pad, GstPadProbeInfo *info, gpointer watch) {
  return look(watch, 0, info);
}

static GstPadProbeReturn look_at_unfused(GstPad *pad, GstPadProbeInfo *info, gpointer watch) {
  return look(watch, 1, info);
}

void gmm_twins_watch(GmmTwins *twins, const char *element, GmmWatchKind kind) {
  Watch *watch = g_memdup2(&(Watch){.element = g_strdup(element), .kind = kind}, sizeof(Watch));
  g_ptr_array_add(twins->watches, watch);
  for (guint side = 0; side < 2; side++)
    gst_pad_add_probe(gmm_twins_element(twins, side, element)->srcpads->data,
                      GST_PAD_PROBE_TYPE_BUFFER, side == 0 ? look_at_fused : look_at_unfused, watch,
                      NULL);
}

/* Frames */

/* Takes the buffers. */
static void compare(const GmmTwins *twins, const char *what, GstBuffer *pair[2], double *largest) {
  g_autoptr(GstBuffer) fused = g_steal_pointer(&pair[0]);
  g_autoptr(GstBuffer) plain = g_steal_pointer(&pair[1]);
  unsigned frame = (unsigned)twins->frames;
  gmm_check(!fused == !plain, "frame %u: only one side has %s", frame, what);
  if (!fused)
    return;
  guint flags = GST_BUFFER_FLAG_GAP | GST_BUFFER_FLAG_DISCONT | GST_BUFFER_FLAG_MARKER;
  gmm_check(((GST_BUFFER_FLAGS(fused) ^ GST_BUFFER_FLAGS(plain)) & flags) == 0 &&
                GST_BUFFER_OFFSET(fused) == GST_BUFFER_OFFSET(plain) &&
                GST_BUFFER_PTS(fused) == GST_BUFFER_PTS(plain) &&
                gst_buffer_get_size(fused) == gst_buffer_get_size(plain),
            "frame %u: %s has flags %x and not %x, or another time or size", frame, what,
            GST_BUFFER_FLAGS(fused), GST_BUFFER_FLAGS(plain));
  gsize bytes = gst_buffer_get_size(plain);
  g_autofree float *got = g_malloc(bytes);
  g_autofree float *wanted = g_malloc(bytes);
  gmm_check(gst_buffer_extract(fused, 0, got, bytes) == bytes, "%s cannot be read", what);
  gst_buffer_extract(plain, 0, wanted, bytes);
  for (gsize i = 0; i < bytes / sizeof(float); i++)
    *largest = fmax(*largest, fabsf(wanted[i]));
  for (gsize i = 0; i < bytes / sizeof(float); i++)
    gmm_check(fabsf(got[i] - wanted[i]) <= TOLERANCE * *largest,
              "frame %u: value %zu of %s is %.9g fused and %.9g unfused, of at most %g", frame, i,
              what, got[i], wanted[i], *largest);
}

static GstBuffer *new_slice(GmmTwins *twins, guint index, GmmFrameOptions options) {
  gsize size = gmm_type_size(twins->type);
  gsize stride = is_video(twins) ? GST_ROUND_UP_4(twins->width * size) : twins->width * size;
  gsize bytes = twins->height / twins->slices * stride;
  void *pixels = g_malloc(bytes);
  double brightness = options.brightness > 0 ? options.brightness : 1;
  for (gsize i = 0; i < bytes / size; i++) {
    guint16 counts = (guint16)(100 + brightness * (1000 + 900 * gmm_dice_real(&twins->dice)));
    if (twins->type == GMM_UINT8)
      ((guint8 *)pixels)[i] = (guint8)(counts / 8);
    else if (twins->type == GMM_UINT16)
      ((guint16 *)pixels)[i] = counts;
    else if (twins->type == GMM_INT32)
      ((gint32 *)pixels)[i] = counts;
    else
      ((float *)pixels)[i] = counts;
  }
  if (index + 1 == options.odd_slice)
    ((guint32 *)pixels)[options.odd_word] = options.odd_bits;
  GstBuffer *buffer = gst_buffer_new_wrapped(pixels, bytes);
  GST_BUFFER_OFFSET(buffer) = twins->frames;
  GST_BUFFER_PTS(buffer) = twins->frames * GST_MSECOND;
  if (twins->slices > 1 && index + 1 == twins->slices)
    GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_MARKER);
  if (index + 1 == options.gap) {
    gst_buffer_remove_all_memory(buffer);
    GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_GAP);
  }
  return buffer;
}

void gmm_twins_send(GmmTwins *twins, GmmFrameOptions options) {
  for (guint index = 0; index < twins->slices; index++) {
    g_autoptr(GstBuffer) slice = new_slice(twins, index, options);
    if (options.between_slices && (index > 0 || twins->slices == 1))
      options.between_slices(twins);
    GstBuffer *outputs[2] = {NULL};
    for (guint side = 0; side < 2 && index + 1 != options.lost; side++) {
      gmm_harness_push(twins->sides[side], gst_buffer_ref(slice));
      outputs[side] = gst_harness_try_pull(twins->sides[side]->harness);
    }
    twins->outputs += outputs[0] != NULL;
    for (guint i = 0; i < twins->watches->len; i++) {
      Watch *watch = twins->watches->pdata[i];
      for (guint side = 0; side < 2; side++) {
        if (watch->memory[side]) {
          watch->seen[side] = gst_buffer_new();
          gst_buffer_append_memory(watch->seen[side], g_steal_pointer(&watch->memory[side]));
        }
      }
      compare(twins, watch->element, watch->seen, &watch->largest);
    }
    compare(twins, "the output", outputs, &twins->largest);
  }
  twins->frames++;
}

/* Counts */

static guint64 count_of(GstElement *element, const char *field) {
  g_autoptr(GstStructure) stats = NULL;
  g_object_get(element, "stats", &stats, NULL);
  g_auto(GValue) count = G_VALUE_INIT;
  g_value_init(&count, G_TYPE_UINT64);
  const GValue *value = gst_structure_get_value(stats, field);
  return value && g_value_transform(value, &count) ? g_value_get_uint64(&count) : G_MAXUINT64;
}

guint64 gmm_twins_count(GmmTwins *twins, const char *element, const char *field) {
  return count_of(gmm_twins_element(twins, 0, element), field);
}

static void compare_flux(GmmTwins *twins, const char *element) {
  double flux[2];
  for (guint side = 0; side < 2; side++) {
    g_autoptr(GstStructure) stats = NULL;
    g_object_get(gmm_twins_element(twins, side, element), "stats", &stats, NULL);
    if (!gst_structure_get_double(stats, "flux", &flux[side]))
      return;
  }
  gmm_check(isnan(flux[1]) ? isnan(flux[0]) : fabs(flux[0] - flux[1]) <= TOLERANCE * fabs(flux[1]),
            "%s has a flux of %g fused and %g unfused", element, flux[0], flux[1]);
}

void gmm_twins_compare_counts(GmmTwins *twins) {
  static const char *const elements[] = {"pixels", "slopes", "modes", "filter",
                                         "loop",   "shapes", "dm"};
  static const char *const fields[] = {"frames", "gaps", "dark", "bad", "lost", "held", "dropped"};
  for (gsize i = 0; i < G_N_ELEMENTS(elements); i++) {
    GstElement *plain = gmm_twins_element(twins, 1, elements[i]);
    if (plain)
      compare_flux(twins, elements[i]);
    for (gsize k = 0; plain && k < G_N_ELEMENTS(fields); k++)
      gmm_check(gmm_twins_count(twins, elements[i], fields[k]) == count_of(plain, fields[k]),
                "%s counts other %s when it is fused", elements[i], fields[k]);
  }
}

/* Allocating device memory pauses every resident kernel. */
void gmm_twins_restart_kernel(GmmTwins *twins) {
  const GmmBackend *backend = gmm_test_backend()->table;
  if (backend->new_pinned)
    backend->free_pinned(0, backend->new_pinned(0, 64, NULL));
}
