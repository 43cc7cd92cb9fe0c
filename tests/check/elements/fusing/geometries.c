/* Sensors whose points are listed at random, and that change while frames flow. */
#include "tests/check/elements/fusing/simulated-front.h"
#include "tests/check/elements/fusing/suite.h"

#define FRAMES 50
#define MOST_POINTS 40
#define MOST_SIZE 5

static void set_pupils(GmmTwins *twins, gsize points) {
  static const char *const divisors[] = {"mean", "total", "local"};
  float pixels[4 * MOST_POINTS];
  for (gsize i = 0; i < 4 * points; i++)
    pixels[i] = (float)gmm_dice_between(&twins->dice, 0, twins->width * twins->height - 1);
  gmm_twins_set_floats(twins, "slopes", "pupils", 4, points, pixels);
  gmm_twins_set(twins, "slopes", "normalize", divisors[gmm_dice_between(&twins->dice, 0, 2)]);
}

/* They may overlap, and need not be in the order in which their pixels come. */
static void set_corners(GmmTwins *twins, gsize points) {
  GmmDice *dice = &twins->dice;
  gboolean from_the_top = gmm_dice_one_in(dice, 2);
  gsize last_row = twins->height - MOST_SIZE;
  float corners[2 * MOST_POINTS];
  for (gsize i = 0; i < points; i++) {
    gsize row = from_the_top ? i * last_row / points : gmm_dice_between(dice, 0, last_row);
    corners[2 * i] = (float)gmm_dice_between(dice, 0, twins->width - MOST_SIZE);
    corners[2 * i + 1] = (float)row;
  }
  g_autofree char *size = g_strdup_printf("%u", (guint)gmm_dice_between(dice, 2, MOST_SIZE));
  gmm_twins_set(twins, "slopes", "size", size);
  gmm_twins_set_floats(twins, "slopes", "corners", points, 2, corners);
}

static void change_something(GmmTwins *twins, gsize points) {
  static const char *const layouts[] = {"xxyy", "yyxx", "xyxy"};
  static const char *const thresholds[] = {"counts", "subaperture", "frame"};
  GmmDice *dice = &twins->dice;
  guint choice = gmm_dice_between(dice, 0, 6);
  gboolean heads = gmm_dice_one_in(dice, 2);
  if (choice == 0)
    set_pupils(twins, points);
  else if (choice == 1)
    set_corners(twins, points);
  else if (choice == 2)
    gmm_twins_set(twins, "slopes", "sensor", heads ? "pyramid" : "shack-hartmann");
  else if (choice == 3)
    gmm_twins_set(twins, "slopes", "layout", layouts[gmm_dice_between(dice, 0, 2)]);
  else if (choice == 4)
    gmm_twins_set(twins, "slopes", "threshold-of", thresholds[gmm_dice_between(dice, 0, 2)]);
  else if (choice == 5)
    gmm_twins_set_random(twins, "slopes", "weights", twins->height, twins->width, 1, 0.5);
  else
    gmm_twins_set_random(twins, "pixels", "dark", twins->height, twins->width, 5, 3);
}

static void run_trial(void) {
  static const GmmType types[] = {GMM_UINT8, GMM_UINT16, GMM_FLOAT32};
  GmmDice dice = {gmm_test_seed()};
  guint slices = gmm_dice_between(&dice, 1, 6);
  gsize height = slices * gmm_dice_between(&dice, slices > 2 ? 2 : 6, 7);
  gsize points = gmm_dice_between(&dice, 3, MOST_POINTS);
  g_autofree char *description = g_strdup_printf(
      "aocalibrate name=pixels slices=%u ! aoslopes name=slopes threshold=0.1 sensor=%s ! "
      "gpumatmul name=modes precision=%s FUSE",
      slices, gmm_dice_one_in(&dice, 2) ? "pyramid" : "shack-hartmann",
      gmm_dice_one_in(&dice, 2) ? "half" : "single");
  g_autoptr(GmmTwins) twins =
      gmm_twins_new(description, gmm_dice_between(&dice, 7, 23), height, slices);
  twins->type = types[gmm_dice_between(&dice, 0, 2)];
  set_pupils(twins, points);
  set_corners(twins, points);
  gmm_twins_set_random(twins, "modes", "matrix", 9, 2 * points, 0, 1);
  gmm_twins_watch(twins, "slopes", GMM_WATCH_READS);
  gmm_twins_start(twins);
  guint changes = 0;
  for (guint frame = 0; frame < FRAMES; frame++) {
    if (frame > 0 && gmm_dice_one_in(&dice, 4)) {
      change_something(twins, points);
      changes++;
    }
    gmm_twins_send(twins, (GmmFrameOptions){0});
    gmm_twins_compare_counts(twins);
  }
  gmm_check(gmm_twins_count(twins, "modes", "from-pixels") >= FRAMES - 1 - changes,
            "a change kept the device from more than one frame");
}

GST_START_TEST(test_device_follows_each_change_of_a_listed_sensor) {
  gmm_simulate_front(TRUE);
  for (guint i = 0; i < gmm_test_count(30); i++)
    run_trial();
}
GST_END_TEST;

GST_START_TEST(test_wide_subapertures_are_left_to_the_host) {
  gmm_simulate_front(TRUE);
  for (guint size = 64; size <= 65; size++) {
    g_autofree char *description = g_strdup_printf(
        "aoslopes name=slopes subapertures=2x1 size=%u ! gpumatmul name=modes FUSE", size);
    g_autoptr(GmmTwins) twins = gmm_twins_new(description, 130, 65, 1);
    gmm_twins_set(twins, "slopes", "threshold", "1900");
    gmm_twins_set_random(twins, "modes", "matrix", 3, 4, 0, 1);
    gmm_twins_start(twins);
    for (guint frame = 0; frame < 4; frame++)
      gmm_twins_send(twins, (GmmFrameOptions){0});
    fail_unless_equals_uint64(gmm_twins_count(twins, "modes", "from-pixels"), size == 64 ? 3 : 0);
  }
}
GST_END_TEST;

void gmm_add_geometry_tests(Suite *suite) {
  TCase *tc = gmm_tcase(suite, "geometries");
  gmm_add_test(tc, test_device_follows_each_change_of_a_listed_sensor, GMM_ON_LOCAL);
  gmm_add_test(tc, test_wide_subapertures_are_left_to_the_host, GMM_ON_LOCAL);
}
