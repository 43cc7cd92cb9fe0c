/* Calibration and slopes on the device: that it does them, and which frames it leaves to the host.
 */
#include "core/backends/cuda/kernels/mailbox.h"
#include "tests/check/elements/fusing/simulated-front.h"
#include "tests/check/elements/fusing/suite.h"

#include <math.h>

/* Each of three slices is several pieces for a GPU, and each table is several too. */
#define WIDTH 150
#define HEIGHT 168
#define PIXELS ((gsize)WIDTH * HEIGHT)
#define MODES 20
/* After so many frames the tables of this size have been loaded. */
#define LOADING 4

#define LOOP                                                                                       \
  " ! gpumatmul name=modes FUSE ! aointegrator name=loop gain=0.4 leak=0.1 ! gpumatmul "           \
  "name=shapes FUSE"
#define CALIBRATE "aocalibrate name=pixels slices=%u"
#define GRID "subapertures=21x24 size=7"
#define GRID_SLOPES ((gsize)2 * 21 * 24)
#define PYRAMID "sensor=pyramid"

static const struct {
  const char *stages;
  gsize columns;
} fronts[] = {
    {CALIBRATE, PIXELS},
    {CALIBRATE " normalize=true normalize-reference=true", PIXELS},
    {CALIBRATE " ! aoslopes name=slopes threshold=300 " GRID, GRID_SLOPES},
    {CALIBRATE " normalize=true normalize-reference=true ! aoslopes name=slopes threshold-of=frame "
               "threshold=0.1 layout=xyxy " GRID,
     GRID_SLOPES},
    {"aoslopes name=slopes slices=%u threshold-of=subaperture threshold=0.3 layout=yyxx "
     "subapertures=5x6 size=25 pitch=28 origin=3,1",
     60},
    {CALIBRATE " ! aoslopes name=slopes threshold=300 " PYRAMID, PIXELS / 2},
    {"aoslopes name=slopes slices=%u normalize=local threshold-of=subaperture "
     "threshold=0.2 " PYRAMID,
     PIXELS / 2},
};

enum { NORMALIZING = 1, SHACK_HARTMANN = 2, WHOLE_PYRAMID = 5 };

static GmmTwins *new_twins(guint front, guint slices) {
  gmm_simulate_front(TRUE);
  g_autoptr(GString) text = g_string_new(fronts[front].stages);
  g_autofree char *count = g_strdup_printf("%u", slices);
  g_string_replace(text, "%u", count, 0);
  g_string_append(text, LOOP);
  GmmTwins *twins = gmm_twins_new(text->str, WIDTH, HEIGHT, slices);
  if (gmm_twins_element(twins, 0, "pixels")) {
    gmm_twins_set_random(twins, "pixels", "dark", HEIGHT, WIDTH, 90, 10);
    gmm_twins_set_random(twins, "pixels", "pixel-gains", HEIGHT, WIDTH, 1, 0.2);
    gmm_twins_set_random(twins, "pixels", "reference", HEIGHT, WIDTH, 100, 30);
  }
  if (gmm_twins_element(twins, 0, "slopes"))
    gmm_twins_set_random(twins, "slopes", "reference", 1, fronts[front].columns, 0, 0.05);
  gmm_twins_set_random(twins, "modes", "matrix", MODES, fronts[front].columns, 0, 1);
  gmm_twins_set_random(twins, "shapes", "matrix", 30, MODES, 0, 0.1);
  return twins;
}

/* Gives how many of the frames the device has taken as raw pixels. */
static guint64 send(GmmTwins *twins, guint frames, GmmFrameOptions options) {
  guint64 before = gmm_twins_count(twins, "modes", "from-pixels");
  for (guint i = 0; i < frames; i++)
    gmm_twins_send(twins, options);
  return gmm_twins_count(twins, "modes", "from-pixels") - before;
}

static void expect_on_device(GmmTwins *twins) {
  guint64 frames = send(twins, 3, (GmmFrameOptions){0});
  gmm_check(frames == 3, "the device took the pixels of %u frames in 3", (unsigned)frames);
  gmm_twins_compare_counts(twins);
}

static GmmTwins *settle(GmmTwins *twins) {
  gmm_twins_start(twins);
  send(twins, LOADING, (GmmFrameOptions){0});
  return twins;
}

GST_START_TEST(test_device_takes_raw_pixels) {
  static const GmmType types[] = {GMM_UINT16, GMM_UINT8, GMM_FLOAT32, GMM_INT32};
  for (guint i = 0; i < 2 * G_N_ELEMENTS(types); i++) {
    g_autoptr(GmmTwins) twins = new_twins(__i__, i % 2 ? 3 : 1);
    twins->type = types[i / 2];
    if (twins->type == GMM_UINT8 && gmm_twins_element(twins, 0, "pixels"))
      gmm_twins_set_random(twins, "pixels", "dark", HEIGHT, WIDTH, -400, 10);
    settle(twins);
    guint64 recomputed = gmm_twins_count(twins, "shapes", "recomputed");
    expect_on_device(twins);
    fail_unless_equals_uint64(gmm_twins_count(twins, "shapes", "recomputed"), recomputed);
  }
}
GST_END_TEST;

/* Reading leaves the frame with the device; what is changed goes on from the host. */
GST_START_TEST(test_probes_see_what_the_device_had) {
  for (GmmWatchKind kind = 0; kind <= GMM_WATCH_DROPS; kind++) {
    for (guint which = 0; which < 2; which++) {
      const char *name = which ? "slopes" : "pixels";
      g_autoptr(GmmTwins) twins = settle(new_twins(__i__, 1 + 2 * (kind % 2)));
      if (!gmm_twins_element(twins, 0, name))
        continue;
      gmm_twins_watch(twins, name, kind);
      fail_unless_equals_uint64(send(twins, 3, (GmmFrameOptions){0}),
                                kind <= GMM_WATCH_KEEPS_MEMORY ? 3 : 2);
      gmm_twins_compare_counts(twins);
    }
  }
}
GST_END_TEST;

GST_START_TEST(test_device_goes_on_after_faults) {
  g_autoptr(GmmTwins) twins = new_twins(__i__, 3);
  twins->type = GMM_FLOAT32;
  settle(twins);
  for (guint slice = 1; slice <= 3; slice++) {
    fail_unless_equals_uint64(send(twins, 1, (GmmFrameOptions){.gap = slice}), 0);
    expect_on_device(twins);
    send(twins, 1, (GmmFrameOptions){.lost = slice});
    send(twins, 1, (GmmFrameOptions){0});
    expect_on_device(twins);
    /* This pixel lies in a subaperture of each sensor. */
    float bad = slice == 2 ? INFINITY : NAN;
    GmmFrameOptions spoilt = {.odd_slice = slice, .odd_word = 10 * WIDTH + 10};
    memcpy(&spoilt.odd_bits, &bad, sizeof bad);
    fail_unless_equals_uint64(send(twins, 1, spoilt), 0);
    expect_on_device(twins);
  }
  fail_unless_equals_uint64(
      send(twins, 3, (GmmFrameOptions){.between_slices = gmm_twins_restart_kernel}), 3);
  /* The chain ends in mid-frame, and the host has the frame's first slices all the same. */
  guint64 outputs = twins->outputs;
  send(twins, 1, (GmmFrameOptions){.between_slices = gmm_twins_start_new_stream});
  fail_unless_equals_uint64(twins->outputs, outputs + 1);
  send(twins, LOADING, (GmmFrameOptions){0});
  expect_on_device(twins);
}
GST_END_TEST;

static void outwait_a_launch(GmmTwins *twins) {
  g_usleep(850 * G_TIME_SPAN_MILLISECOND);
}

/* Unlike a pause, the supervisor's own restart has the next launch queued. It meets a request with
 * no pixels yet, and for the pyramid one with some. */
GST_START_TEST(test_frame_outlasts_a_launch) {
  static const guint kinds[] = {NORMALIZING, SHACK_HARTMANN, WHOLE_PYRAMID};
  g_autoptr(GmmTwins) twins = settle(new_twins(kinds[__i__], 2));
  fail_unless_equals_uint64(send(twins, 2, (GmmFrameOptions){.between_slices = outwait_a_launch}),
                            2);
  expect_on_device(twins);
}
GST_END_TEST;

GST_START_TEST(test_pixels_that_look_like_an_empty_wire_give_the_right_command) {
  for (guint slices = 1; slices <= 3; slices += 2) {
    g_autoptr(GmmTwins) twins = settle(new_twins(NORMALIZING, slices));
    for (guint slice = 1; slice <= slices; slice++) {
      GmmFrameOptions odd = {.odd_slice = slice, .odd_word = 7, .odd_bits = GMM_MAILBOX_EMPTY};
      fail_unless_equals_uint64(send(twins, 2, odd), 0);
      expect_on_device(twins);
    }
    fail_unless_equals_uint64(twins->outputs, twins->frames);
  }
}
GST_END_TEST;

GST_START_TEST(test_numbers_take_effect_at_once_and_tables_soon_reach_the_device) {
  for (guint slices = 1; slices <= 3; slices += 2) {
    g_autoptr(GmmTwins) twins = settle(new_twins(SHACK_HARTMANN, slices));
    gmm_twins_set(twins, "slopes", "threshold", "500");
    gmm_twins_set(twins, "slopes", "scale", "2");
    expect_on_device(twins);
    /* About half of the subapertures are darker than this. */
    gmm_twins_set(twins, "slopes", "min-flux", "24000");
    expect_on_device(twins);
    fail_unless(gmm_twins_count(twins, "slopes", "dark") > 100);
    for (guint whole = 0; whole < 2; whole++) {
      gmm_twins_set_random(twins, "slopes", "weights", whole ? HEIGHT : 7, whole ? WIDTH : 7, 1,
                           0.5);
      gmm_twins_set_random(twins, "pixels", "dark", HEIGHT, WIDTH, 50, 40);
      fail_unless(send(twins, LOADING, (GmmFrameOptions){0}) < LOADING);
      expect_on_device(twins);
    }
    gmm_twins_set(twins, "slopes", "min-flux", "1e9");
    fail_unless_equals_uint64(send(twins, 2, (GmmFrameOptions){0}), 0);
    gmm_twins_set(twins, "pixels", "min-flux", "1e12");
    fail_unless_equals_uint64(send(twins, 2, (GmmFrameOptions){0}), 0);
    fail_unless_equals_uint64(gmm_twins_count(twins, "slopes", "gaps"), 4);
    fail_unless_equals_uint64(gmm_twins_count(twins, "pixels", "dark"), 2);
    gmm_twins_compare_counts(twins);
  }
}
GST_END_TEST;

GST_START_TEST(test_failing_device_gives_one_error_and_no_command) {
  for (guint slices = 1; slices <= 3; slices += 2) {
    g_autoptr(GmmTwins) twins = settle(new_twins(SHACK_HARTMANN, slices));
    GmmHarness *fused = twins->sides[0];
    gmm_fail_next_summary();
    GstFlowReturn outcome = GST_FLOW_OK;
    for (guint i = 0; i < slices && outcome == GST_FLOW_OK; i++) {
      GstBuffer *slice = gst_buffer_new_allocate(NULL, PIXELS / slices * sizeof(guint16), NULL);
      gst_buffer_memset(slice, 0, 5, gst_buffer_get_size(slice));
      outcome = gmm_harness_try_push(fused, slice);
    }
    fail_unless_equals_int(outcome, GST_FLOW_ERROR);
    gmm_harness_await_error(fused, GMM_SUMMARY_FAILURE);
    gmm_harness_expect_no_output(fused);
  }
}
GST_END_TEST;

void gmm_add_front_tests(Suite *suite) {
  TCase *tc = gmm_tcase(suite, "fronts");
  int count = G_N_ELEMENTS(fronts);
  gmm_add_loop_test(tc, test_device_takes_raw_pixels, GMM_ON_LOCAL, 0, count);
  gmm_add_loop_test(tc, test_probes_see_what_the_device_had, GMM_ON_LOCAL, NORMALIZING, count);
  gmm_add_loop_test(tc, test_device_goes_on_after_faults, GMM_ON_LOCAL, 0, count);
  gmm_add_loop_test(tc, test_frame_outlasts_a_launch, GMM_ON_CUDA, 0, 3);
  gmm_add_test(tc, test_pixels_that_look_like_an_empty_wire_give_the_right_command, GMM_ON_LOCAL);
  gmm_add_test(tc, test_failing_device_gives_one_error_and_no_command, GMM_ON_LOCAL);
  gmm_add_test(tc, test_numbers_take_effect_at_once_and_tables_soon_reach_the_device, GMM_ON_LOCAL);
}
