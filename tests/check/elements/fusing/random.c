/* Random chains, fused and unfused, through random changes and faults. */
#include "tests/check/elements/fusing/simulated-front.h"
#include "tests/check/elements/fusing/suite.h"

#include <math.h>

#define FRAMES 60

typedef struct {
  GmmTwins *twins;
  gboolean calibrates, normalizes, compact, has_slopes, has_filter, integrates, predicts;
  gboolean is_pyramid, has_shapes, has_mirror;
  gsize across, down, size; /* subapertures, and their pixels on a side */
  gsize inputs, modes, actuators;
} Chain;

static const char *one_of(GmmDice *dice, const char *first, const char *second) {
  return gmm_dice_one_in(dice, 2) ? first : second;
}

static void describe_front(const Chain *chain, GmmDice *dice, GString *text, guint slices) {
  static const char *const layouts[] = {"xxyy", "yyxx", "xyxy"};
  static const char *const thresholds[] = {"threshold=0", "threshold-of=subaperture threshold=0.2",
                                           "threshold-of=frame threshold=0.1"};
  if (chain->calibrates)
    g_string_append_printf(text, "aocalibrate name=pixels slices=%u normalize=%d compact=%d %s ! ",
                           slices, chain->normalizes, chain->compact,
                           !chain->has_slopes && gmm_dice_one_in(dice, 6) ? "order=column" : "");
  if (!chain->has_slopes)
    return;
  g_string_append_printf(text, "aoslopes name=slopes slices=%u layout=%s ",
                         chain->calibrates ? 1 : slices, layouts[gmm_dice_between(dice, 0, 2)]);
  g_string_append(text, thresholds[gmm_dice_between(dice, 0, 2)]);
  /* Rounding would decide on which side of a threshold a normalized pixel counts in full. */
  if (!chain->normalizes && gmm_dice_one_in(dice, 3))
    g_string_append(text, " threshold-mode=zero");
  if (chain->is_pyramid)
    g_string_append_printf(text, " sensor=pyramid normalize=%s ! ", one_of(dice, "mean", "local"));
  else
    g_string_append_printf(text, " subapertures=%zux%zu order=%s ! ", chain->across, chain->down,
                           gmm_dice_one_in(dice, 4) ? "column" : "row");
}

static char *describe(const Chain *chain, GmmDice *dice, guint slices) {
  GString *text = g_string_new(NULL);
  describe_front(chain, dice, text, slices);
  g_string_append_printf(text, "gpumatmul name=modes slices=%u precision=%s beta=%s FUSE",
                         text->len > 0 ? 1 : slices, one_of(dice, "single", "half"),
                         gmm_dice_one_in(dice, 4) ? "0.5" : "0");
  gboolean filter_first = gmm_dice_one_in(dice, 2);
  if (chain->has_filter && filter_first)
    g_string_append(text, " ! aofilter name=filter");
  if (chain->integrates)
    g_string_append_printf(text, " ! aointegrator name=loop gain=0.4 %s limit=%s",
                           chain->predicts ? "leak=0.4 pseudo-open-loop=true delay=1.5"
                                           : "leak=0.1",
                           one_of(dice, "inf", "0.1"));
  if (chain->has_filter && !filter_first)
    g_string_append(text, " ! aofilter name=filter");
  if (chain->has_shapes)
    g_string_append_printf(text, " ! gpumatmul name=shapes precision=%s beta=%s FUSE",
                           one_of(dice, "single", "half"), gmm_dice_one_in(dice, 4) ? "0.5" : "0");
  if (chain->has_mirror)
    g_string_append(text, " ! aomirror name=dm min=-1 max=1 max-step=0.7");
  return g_string_free(text, FALSE);
}

/* Scaled so that the modes are of the order of 1. */
static void set_matrix(Chain *chain) {
  double signal = chain->has_slopes ? 0.1 : chain->normalizes ? 1 / (double)chain->inputs : 1000;
  gmm_twins_set_random(chain->twins, "modes", "matrix", chain->modes, chain->inputs, 0,
                       1 / (signal * sqrt((double)chain->inputs)));
}

static void set_shapes(Chain *chain) {
  gmm_twins_set_random(chain->twins, "shapes", "matrix", chain->actuators, chain->modes, 0,
                       1 / sqrt((double)chain->modes));
}

static void set_reference(Chain *chain) {
  GmmTwins *twins = chain->twins;
  if (chain->has_slopes) {
    gmm_twins_set_random(twins, "slopes", "reference", 1, chain->inputs, 0, 0.05);
    return;
  }
  gmm_twins_set(twins, "pixels", "normalize-reference", chain->normalizes ? "true" : "false");
  gmm_twins_set_random(twins, "pixels", "reference", twins->height, twins->width, 1000, 300);
}

static void set_filter(Chain *chain) {
  float pole = (float)(0.5 * gmm_dice_real(&chain->twins->dice));
  gmm_twins_set_floats(chain->twins, "filter", "sections", 1, 6,
                       (float[]){0.8F, -0.3F, 0.1F, 1, pole, 0.2F});
}

static void set_mask(Chain *chain) {
  GmmTwins *twins = chain->twins;
  float *mask = g_new(float, twins->width * twins->height);
  chain->inputs = 0;
  for (gsize i = 0; i < twins->width * twins->height; i++) {
    mask[i] = i < 2 || !gmm_dice_one_in(&twins->dice, 4) ? 1 : 0;
    chain->inputs += mask[i] != 0 || !chain->compact;
  }
  gmm_twins_set_floats(twins, "pixels", "mask", twins->height, twins->width, mask);
  g_free(mask);
}

static void set_arrays(Chain *chain) {
  GmmTwins *twins = chain->twins;
  GmmDice *dice = &twins->dice;
  chain->inputs = chain->is_pyramid   ? 2 * (twins->width / 2) * (twins->height / 2)
                  : chain->has_slopes ? 2 * chain->across * chain->down
                                      : twins->width * twins->height;
  if (chain->has_slopes && !chain->is_pyramid && gmm_dice_one_in(dice, 3))
    gmm_twins_set_random(twins, "slopes", "weights", chain->size, chain->size, 1, 0.5);
  if (chain->calibrates) {
    gmm_twins_set_random(twins, "pixels", "dark", twins->height, twins->width, 90, 10);
    g_autofree char *least = g_strdup_printf("%zu", 30 * twins->width * twins->height);
    gmm_twins_set(twins, "pixels", "min-flux", least);
  }
  if (chain->calibrates && gmm_dice_one_in(dice, 3))
    gmm_twins_set_random(twins, "pixels", "pixel-gains", twins->height, twins->width, 1, 0.2);
  if (chain->calibrates && !chain->has_slopes && (chain->compact || gmm_dice_one_in(dice, 3)))
    set_mask(chain);
  if ((chain->calibrates || chain->has_slopes) && !gmm_dice_one_in(dice, 4))
    set_reference(chain);
  set_matrix(chain);
  if (gmm_dice_one_in(dice, 3))
    gmm_twins_set_random(twins, "modes", "bias", 1, chain->modes, 0, 0.5);
  if (chain->has_filter)
    set_filter(chain);
  if (chain->predicts && gmm_dice_one_in(dice, 2))
    gmm_twins_set_floats(twins, "loop", "taps", 1, 3, (float[]){0.7F, 0.4F, -0.1F});
  if (chain->has_shapes)
    set_shapes(chain);
}

static void build(Chain *chain, gboolean large) {
  GmmDice dice = {gmm_test_seed()};
  *chain = (Chain){.calibrates = !gmm_dice_one_in(&dice, 4),
                   .has_slopes = gmm_dice_one_in(&dice, 2),
                   .has_filter = gmm_dice_one_in(&dice, 3),
                   .integrates = !gmm_dice_one_in(&dice, 4),
                   .has_shapes = !gmm_dice_one_in(&dice, 5),
                   .has_mirror = gmm_dice_one_in(&dice, 2),
                   .across = gmm_dice_between(&dice, large ? 12 : 2, large ? 30 : 7),
                   .down = gmm_dice_between(&dice, large ? 12 : 2, large ? 30 : 7),
                   .size = gmm_dice_between(&dice, 2, 6),
                   .modes = gmm_dice_between(&dice, 3, large ? 1500 : 70),
                   .actuators = gmm_dice_between(&dice, 3, large ? 3000 : 90)};
  chain->is_pyramid = chain->has_slopes && gmm_dice_one_in(&dice, 3);
  chain->normalizes = chain->calibrates && !gmm_dice_one_in(&dice, 3);
  chain->compact = chain->calibrates && !chain->has_slopes && gmm_dice_one_in(&dice, 3);
  chain->predicts = chain->integrates && gmm_dice_one_in(&dice, 3);
  gsize height = chain->down * chain->size;
  guint slices = gmm_dice_one_in(&dice, 3) ? 1 : gmm_dice_between(&dice, 2, 12);
  while (height % slices != 0)
    slices--;
  g_autofree char *description = describe(chain, &dice, slices);
  chain->twins = gmm_twins_new(description, chain->across * chain->size, height, slices);
  /* Tensors of one row would make a frame of one axis. */
  chain->twins->type = slices < height && gmm_dice_one_in(&dice, 4) ? GMM_FLOAT32 : GMM_UINT16;
  gmm_simulate_front(gmm_dice_one_in(&dice, 2));
  set_arrays(chain);
}

static void add_watches(GmmTwins *twins) {
  static const char *const names[] = {"pixels", "slopes", "modes", "filter", "loop", "shapes"};
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
    if (gmm_twins_element(twins, 0, names[i]) && gmm_dice_one_in(&twins->dice, 4))
      gmm_twins_watch(twins, names[i], gmm_dice_between(&twins->dice, 0, GMM_WATCH_DROPS));
  }
}

/* Arrays that come in the middle of a frame are too late for the members that have started on it.
 */
static void change_something(Chain *chain, gboolean in_frame) {
  GmmTwins *twins = chain->twins;
  GmmDice *dice = &twins->dice;
  guint choice = gmm_dice_between(dice, 0, 11);
  if (in_frame && (choice == 0 || choice == 2 || choice == 9 || choice == 11))
    return;
  if (choice == 0)
    set_matrix(chain);
  else if (choice == 1 && chain->has_shapes)
    set_shapes(chain);
  else if (choice == 2 && (chain->calibrates || chain->has_slopes))
    set_reference(chain);
  else if (choice == 3 && chain->has_filter)
    set_filter(chain);
  else if (choice == 4 && chain->integrates)
    gmm_twins_set(twins, "loop", "gain", one_of(dice, "0.3", "0.35"));
  else if (choice == 5 && chain->integrates)
    gmm_twins_set(twins, "loop", "closed", gmm_dice_one_in(dice, 3) ? "false" : "true");
  else if (choice == 6 && chain->integrates)
    gmm_twins_emit(twins, "loop", "reset");
  else if (choice == 7 && chain->integrates)
    gmm_twins_set_random(twins, "loop", "gains", 1, chain->modes, 0.8, 0.2);
  else if (choice == 8)
    gmm_twins_set(twins, "modes", "alpha", one_of(dice, "0.5", "-1"));
  else if (choice == 9)
    gmm_twins_set_random(twins, "modes", "bias", 1, chain->modes, 0, 0.5);
  else if (choice == 11 && chain->has_slopes)
    gmm_twins_set(twins, "slopes", "scale", one_of(dice, "1", "0.7"));
  else if (choice == 10)
    for (guint side = 0; side < 2; side++)
      gmm_harness_flush(twins->sides[side]);
}

static Chain *chain_in_hand;

static void disturb(GmmTwins *twins) {
  if (gmm_dice_one_in(&twins->dice, 2))
    gmm_twins_restart_kernel(twins);
  else if (gmm_dice_one_in(&twins->dice, 2))
    change_something(chain_in_hand, TRUE);
}

static GmmFrameOptions choose_frame(GmmTwins *twins) {
  static const double brightnesses[] = {0.001, 0.3, 0.6, 1.7, 4};
  GmmDice *dice = &twins->dice;
  GmmFrameOptions options = {.brightness = 1 + 0.1 * gmm_dice_real(dice)};
  guint choice = twins->frames > 0 ? gmm_dice_between(dice, 0, 19) : 19;
  if (choice == 0)
    options.gap = gmm_dice_between(dice, 1, twins->slices);
  else if (choice == 1)
    options.lost = gmm_dice_between(dice, 1, twins->slices);
  else if (choice <= 3 && gmm_twins_element(twins, 0, "pixels"))
    options.brightness = brightnesses[gmm_dice_between(dice, 0, G_N_ELEMENTS(brightnesses) - 1)];
  else if (choice <= 5)
    options.between_slices = disturb;
  return options;
}

/* Gives the number of frames whose front the device has done. */
static guint64 run_trial(gboolean large) {
  Chain chain;
  build(&chain, large);
  chain_in_hand = &chain;
  g_autoptr(GmmTwins) twins = chain.twins;
  if (gmm_dice_one_in(&twins->dice, 2))
    add_watches(twins);
  gmm_twins_start(twins);
  for (guint frame = 0; frame < FRAMES; frame++) {
    if (gmm_dice_one_in(&twins->dice, 6))
      change_something(&chain, FALSE);
    gmm_twins_send(twins, choose_frame(twins));
  }
  chain_in_hand = NULL;
  gmm_twins_compare_counts(twins);
  guint elements = 1 + chain.calibrates + chain.has_slopes + chain.has_filter + chain.integrates +
                   chain.has_shapes + chain.has_mirror;
  gmm_check(gmm_twins_count(twins, "modes", "fused") == elements, "the chain is not whole");
  gmm_check(twins->outputs > 0, "nothing came out");
  return gmm_twins_count(twins, "modes", "from-pixels");
}

GST_START_TEST(test_random_chains_agree_with_unfused_ones) {
  guint trials = gmm_test_count(gmm_test_backend()->is_gpu ? 60 : 120);
  guint64 from_pixels = 0;
  for (guint i = 0; i < trials; i++)
    from_pixels += run_trial(FALSE);
  gmm_check(trials < 10 || from_pixels > trials, "the device has done next to no front");
}
GST_END_TEST;

/* On a GPU these take every multiprocessor, and more than the chip holds. */
GST_START_TEST(test_large_random_chains_agree_with_unfused_ones) {
  for (guint i = 0; i < gmm_test_count(gmm_test_backend()->is_gpu ? 16 : 1); i++)
    run_trial(TRUE);
}
GST_END_TEST;

void gmm_add_random_chain_tests(Suite *suite) {
  TCase *tc = gmm_tcase(suite, "random");
  gmm_add_test(tc, test_random_chains_agree_with_unfused_ones, GMM_ON_LOCAL);
  gmm_add_test(tc, test_large_random_chains_agree_with_unfused_ones, GMM_ON_LOCAL);
}
