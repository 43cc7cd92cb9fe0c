/* Where a chain starts and ends, that it really runs ahead, and its life among other threads. */
#include "tests/check/elements/fusing/suite.h"

#include <math.h>

#define SIDE 24
#define MODES 40
#define ACTUATORS 50

#define PIXELS "aocalibrate name=pixels normalize=true normalize-reference=true slices=%u ! "
#define MODAL_LOOP                                                                                 \
  "gpumatmul name=modes FUSE ! aointegrator name=loop gain=0.4 leak=0.1 limit=0.5 mirror=dm ! "    \
  "gpumatmul name=shapes FUSE ! aomirror name=dm"

static GmmTwins *new_twins(const char *rest, guint slices, gsize modes, gsize actuators) {
  g_autofree char *description = g_strdup_printf(PIXELS "%s", slices, rest);
  GmmTwins *twins = gmm_twins_new(description, SIDE, SIDE, slices);
  gmm_twins_set_random(twins, "pixels", "reference", SIDE, SIDE, 1000, 300);
  gmm_twins_set_random(twins, "modes", "matrix", modes, (gsize)SIDE * SIDE, 0, SIDE);
  if (gmm_twins_element(twins, 0, "shapes"))
    gmm_twins_set_random(twins, "shapes", "matrix", actuators, modes, 0, 0.1);
  return twins;
}

static GmmTwins *start_loop(guint slices) {
  GmmTwins *twins = new_twins(MODAL_LOOP, slices, MODES, ACTUATORS);
  gmm_twins_start(twins);
  return twins;
}

static void send(GmmTwins *twins, guint frames) {
  for (guint i = 0; i < frames; i++)
    gmm_twins_send(twins, (GmmFrameOptions){.brightness = 1 + 0.2 * sin(i)});
}

static guint64 recomputed_in(GmmTwins *twins, guint frames) {
  guint64 before = gmm_twins_count(twins, "shapes", "recomputed");
  send(twins, frames);
  return gmm_twins_count(twins, "shapes", "recomputed") - before;
}

GST_START_TEST(test_second_product_runs_ahead_unless_something_changes) {
  for (guint slices = 1; slices <= 4; slices += 3) {
    g_autoptr(GmmTwins) twins = start_loop(slices);
    gmm_harness_expect_message(twins->sides[0], GST_MESSAGE_INFO,
                               "fused chain is pixels, modes, loop, shapes, dm");
    send(twins, 2);
    fail_unless_equals_uint64(gmm_twins_count(twins, "shapes", "fused"), 5);
    fail_unless_equals_uint64(recomputed_in(twins, 200), 0);
    gmm_twins_watch(twins, "loop", GMM_WATCH_READS);
    fail_unless_equals_uint64(recomputed_in(twins, 10), 0);
    gmm_twins_set_random(twins, "shapes", "matrix", ACTUATORS, MODES, 0, 0.1);
    fail_unless_equals_uint64(recomputed_in(twins, 10), 1);
    gmm_twins_set(twins, "loop", "closed", "false");
    fail_unless(recomputed_in(twins, 10) <= 1);
  }
}
GST_END_TEST;

/* What the mirror cuts off goes back into the integrator before the next forecast is made. */
GST_START_TEST(test_saturated_mirror_feeds_back_and_the_second_product_still_runs_ahead) {
  for (guint slices = 1; slices <= 4; slices += 3) {
    g_autoptr(GmmTwins) twins =
        new_twins(MODAL_LOOP " min=-0.1 max=0.1 max-step=0.05", slices, MODES, ACTUATORS);
    gmm_twins_start(twins);
    send(twins, 2);
    fail_unless_equals_uint64(recomputed_in(twins, 20), 0);
    fail_unless(gmm_twins_count(twins, "dm", "clamped") > 0);
    gmm_twins_set(twins, "dm", "closed", "false");
    send(twins, 2);
    gmm_twins_set(twins, "dm", "closed", "true");
    gmm_twins_emit(twins, "dm", "reset");
    send(twins, 5);
    gmm_twins_compare_counts(twins);
  }
}
GST_END_TEST;

/* Each multiprocessor gets several segments of each matrix. */
GST_START_TEST(test_tall_matrices) {
  for (guint tall = 0; tall < 2; tall++) {
    g_autoptr(GmmTwins) twins = new_twins("gpumatmul name=modes FUSE ! gpumatmul name=shapes FUSE",
                                          3, tall ? 9001 : 5, tall ? 7 : 20011);
    gmm_twins_start(twins);
    send(twins, 3);
    fail_unless_equals_uint64(recomputed_in(twins, 3), 0);
  }
}
GST_END_TEST;

/* The forecast's margin grows with the value, which must not excuse a wrong one. */
GST_START_TEST(test_huge_value_does_not_move_a_loop_just_opened) {
  g_autoptr(GmmTwins) twins = start_loop(1);
  gmm_twins_set(twins, "modes", "alpha", "1e30");
  send(twins, 4);
  gmm_twins_set(twins, "loop", "closed", "false");
  send(twins, 2);
}
GST_END_TEST;

GST_START_TEST(test_values_that_are_not_finite_hold_the_loop_unless_gaps_are_data) {
  for (guint as_data = 0; as_data < 2; as_data++) {
    g_autoptr(GmmTwins) twins =
        new_twins("gpumatmul name=modes FUSE ! aofilter name=filter ! aointegrator name=loop "
                  "gain=0.4 leak=0.1 ! gpumatmul name=shapes FUSE",
                  2, MODES, ACTUATORS);
    if (as_data)
      gmm_twins_set(twins, "loop", "gaps", "data");
    gmm_twins_start(twins);
    send(twins, 3);
    gmm_twins_set(twins, "modes", "alpha", "1e300");
    send(twins, 3);
    gmm_twins_set(twins, "modes", "alpha", "1");
    send(twins, 3);
    fail_unless_equals_uint64(gmm_twins_count(twins, "loop", "held"), as_data ? 0 : 3);
    gmm_twins_compare_counts(twins);
  }
}
GST_END_TEST;

GST_START_TEST(test_one_message_says_where_a_chain_ends) {
  static const struct {
    const char *rest, *phrases;
    guint fused;
  } rows[] = {
      {"gpumatmul name=modes FUSE ! tee name=fork ! aointegrator gain=1",
       "chain is pixels, modes;|ends before fork|only ao elements", 2},
      {"tee name=fork ! gpumatmul name=modes FUSE ! aointegrator name=loop gain=1",
       "chain is modes, loop;|starts after fork", 2},
      {"gpumatmul name=modes FUSE ! gpumatmul name=shapes backend=cpu",
       "chain is pixels, modes;|ends before shapes|fuse=true", 2},
      {"gpumatmul name=modes FUSE ! gpumatmul name=shapes devices=0,0 FUSE",
       "ends before shapes|several parts", 2},
      {"gpumatmul name=modes devices=0,0 FUSE ! aointegrator gain=1",
       "not fused|several parts|resident=true", 0},
      {"aointegrator name=early gain=1 leak=1 ! gpumatmul name=modes FUSE ! gpumatmul name=shapes "
       "FUSE",
       "chain is pixels, early, modes, shapes;", 4},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(rows); i++) {
    g_autoptr(GmmTwins) twins = new_twins(rows[i].rest, 2, MODES, ACTUATORS);
    gmm_twins_start(twins);
    send(twins, 4);
    gmm_harness_expect_message(twins->sides[0], GST_MESSAGE_INFO, rows[i].phrases);
    gmm_check(gmm_twins_count(twins, "modes", "fused") == rows[i].fused, "another count");
  }
}
GST_END_TEST;

GST_START_TEST(test_later_products_make_a_chain_of_their_own) {
  g_autoptr(GmmTwins) twins = new_twins(
      "gpumatmul name=modes FUSE ! gpumatmul name=shapes FUSE ! gpumatmul name=third FUSE "
      "! aomirror ! gpumatmul name=fourth FUSE",
      2, MODES, ACTUATORS);
  gmm_twins_set_random(twins, "third", "matrix", 9, ACTUATORS, 0, 0.2);
  gmm_twins_set_random(twins, "fourth", "matrix", 5, 9, 0, 0.5);
  gmm_twins_start(twins);
  send(twins, 4);
  fail_unless_equals_uint64(gmm_twins_count(twins, "shapes", "fused"), 3);
  fail_unless_equals_uint64(gmm_twins_count(twins, "third", "fused"), 2);
  fail_unless_equals_uint64(gmm_twins_count(twins, "fourth", "fused"), 1);
}
GST_END_TEST;

GST_START_TEST(test_chains_run_beside_each_other) {
  g_autoptr(GmmTwins) lasting = start_loop(4);
  send(lasting, 3);
  for (guint i = 0; i < 2; i++) {
    g_autoptr(GmmTwins) passing = start_loop(1);
    for (guint frame = 0; frame < 10; frame++) {
      send(passing, 1);
      send(lasting, 1);
    }
  }
  fail_unless_equals_uint64(recomputed_in(lasting, 5), 0);
}
GST_END_TEST;

GST_START_TEST(test_state_outlasts_a_new_stream_and_a_chain_outlasts_a_restart) {
  g_autoptr(GmmTwins) twins = start_loop(3);
  send(twins, 5);
  gmm_twins_send(twins, (GmmFrameOptions){.between_slices = gmm_twins_start_new_stream});
  send(twins, 3);
  fail_unless_equals_uint64(recomputed_in(twins, 5), 0);
  for (guint side = 0; side < 2; side++)
    gmm_harness_stop(twins->sides[side]);
  gmm_twins_start(twins);
  send(twins, 3);
  fail_unless_equals_uint64(recomputed_in(twins, 5), 0);
  fail_unless_equals_uint64(twins->outputs, twins->frames);
}
GST_END_TEST;

/* An element upstream that takes each slice for a frame plans the chains anew in mid-frame. */
GST_START_TEST(test_frame_is_dropped_whose_first_sums_went_with_their_chain) {
  const char *backend = gmm_test_backend()->name;
  g_autoptr(GmmHarness) harness =
      gmm_harness_new("aocalibrate ! gpumatmul matrix=<<1,10,100,1000>> slices=2 fuse=true "
                      "backend=%s ! gpumatmul matrix=<<2>> fuse=true backend=%s",
                      backend, backend);
  gmm_harness_start(harness);
  gmm_harness_set_tensors(harness, "float32", "2");
  for (guint frame = 0; frame < 3; frame++) {
    gmm_harness_push_values(harness, "1 2");
    if (frame == 1)
      gst_harness_push_event(harness->harness, gst_event_new_stream_start("another"));
    gmm_harness_push_values(harness, "3 4");
    if (frame != 1)
      gmm_harness_expect_output(harness, "8642");
    gmm_harness_expect_no_output(harness);
  }
}
GST_END_TEST;

/* Other threads */

static gpointer read_buffer(gpointer buffer) {
  float *values = g_new0(float, MODES);
  gst_buffer_extract(buffer, 0, values, MODES * sizeof *values);
  return values;
}

static GstPadProbeReturn read_on_another_thread(GstPad *pad, GstPadProbeInfo *info, gpointer seen) {
  g_free(*(float **)seen);
  *(float **)seen = g_thread_join(g_thread_new("reader", read_buffer, info->data));
  return GST_PAD_PROBE_OK;
}

GST_START_TEST(test_another_thread_reads_a_buffer_that_a_probe_holds_up) {
  g_autoptr(GmmTwins) twins = start_loop(2);
  float *seen[2] = {NULL};
  for (guint side = 0; side < 2; side++)
    gst_pad_add_probe(gmm_twins_element(twins, side, "loop")->srcpads->data,
                      GST_PAD_PROBE_TYPE_BUFFER, read_on_another_thread, &seen[side], NULL);
  for (guint frame = 0; frame < 5; frame++) {
    send(twins, 1);
    for (guint i = 0; i < MODES; i++)
      fail_unless(seen[1][i] != 0 && fabsf(seen[0][i] - seen[1][i]) < 1e-5);
  }
  g_free(seen[0]);
  g_free(seen[1]);
}
GST_END_TEST;

static gpointer stream_until_refused(gpointer data) {
  GmmHarness *harness = data;
  GstFlowReturn outcome = GST_FLOW_OK;
  for (guint i = 0; outcome == GST_FLOW_OK; i++) {
    GstBuffer *slice = gst_buffer_new_allocate(NULL, SIDE * SIDE / 2 * sizeof(guint16), NULL);
    gst_buffer_memset(slice, 0, 1, gst_buffer_get_size(slice));
    GST_BUFFER_FLAG_SET(slice, i % 2 ? GST_BUFFER_FLAG_MARKER : 0);
    outcome = gst_pad_push(harness->harness->srcpad, slice);
  }
  return GINT_TO_POINTER(outcome);
}

GST_START_TEST(test_any_member_stops_while_frames_flow) {
  static const char *const names[] = {"pixels", "modes", "loop", "shapes", "dm"};
  for (guint i = 0; i < 3 * G_N_ELEMENTS(names); i++) {
    g_autoptr(GmmTwins) twins = start_loop(2);
    send(twins, 2);
    gst_harness_set_drop_buffers(twins->sides[0]->harness, TRUE);
    GThread *stream = g_thread_new("stream", stream_until_refused, twins->sides[0]);
    while (gmm_twins_count(twins, "dm", "frames") < 5)
      g_usleep(100);
    gst_element_set_state(gmm_twins_element(twins, 0, names[i % G_N_ELEMENTS(names)]),
                          GST_STATE_NULL);
    fail_unless_equals_int(GPOINTER_TO_INT(g_thread_join(stream)), GST_FLOW_FLUSHING);
  }
}
GST_END_TEST;

void gmm_add_chain_tests(Suite *suite) {
  TCase *tc = gmm_tcase(suite, "chains");
  gmm_add_test(tc, test_second_product_runs_ahead_unless_something_changes, GMM_ON_LOCAL);
  gmm_add_test(tc, test_saturated_mirror_feeds_back_and_the_second_product_still_runs_ahead,
               GMM_ON_LOCAL);
  gmm_add_test(tc, test_tall_matrices, GMM_ON_LOCAL);
  gmm_add_test(tc, test_huge_value_does_not_move_a_loop_just_opened, GMM_ON_LOCAL);
  gmm_add_test(tc, test_values_that_are_not_finite_hold_the_loop_unless_gaps_are_data,
               GMM_ON_LOCAL);
  gmm_add_test(tc, test_one_message_says_where_a_chain_ends, GMM_ON_LOCAL);
  gmm_add_test(tc, test_later_products_make_a_chain_of_their_own, GMM_ON_LOCAL);
  gmm_add_test(tc, test_chains_run_beside_each_other, GMM_ON_LOCAL);
  gmm_add_test(tc, test_state_outlasts_a_new_stream_and_a_chain_outlasts_a_restart, GMM_ON_LOCAL);
  gmm_add_test(tc, test_frame_is_dropped_whose_first_sums_went_with_their_chain, GMM_ON_LOCAL);
  tc = gmm_tcase_threaded(suite, "threads");
  gmm_add_test(tc, test_another_thread_reads_a_buffer_that_a_probe_holds_up, GMM_ON_LOCAL);
  gmm_add_test(tc, test_any_member_stops_while_frames_flow, GMM_ON_LOCAL);
}
