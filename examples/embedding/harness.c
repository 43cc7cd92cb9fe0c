/* Tests of gpumatmul with gst-check and GstHarness, to copy for a matrix or a chain of your own.
 *
 *   cc harness.c -o harness $(pkg-config --cflags --libs gstreamer-check-1.0)
 */
#include <gst/check/gstcheck.h>
#include <gst/check/gstharness.h>
#include <string.h>

#define TENSOR(dimensions)                                                                         \
  "other/tensors,format=static,num_tensors=1,types=float32,dimensions=(string)" dimensions

#define PRODUCT "gpumatmul matrix=\"<<1,0,0.5>,<0,1,-1>>\""

/* A harness plays at once, so the matrix is in the description: gst_harness_new("gpumatmul") has
 * none, and fails. */
static GstHarness *new_harness(const char *description, const char *caps) {
  GstHarness *harness = gst_harness_new_parse(description);
  gst_harness_set_src_caps_str(harness, caps);
  return harness;
}

static GstBuffer *new_frame(float a, float b, float c) {
  const float values[] = {a, b, c};
  return gst_buffer_new_memdup(values, sizeof values);
}

/* Takes the frame. The result is there when the push returns, unless `batch` is above 1. */
static void expect_result(GstHarness *harness, GstBuffer *frame, float a, float b) {
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_OK);
  g_autoptr(GstBuffer) result = gst_harness_pull(harness);
  float values[2];
  fail_unless_equals_uint64(gst_buffer_get_size(result), sizeof values);
  gst_buffer_extract(result, 0, values, sizeof values);
  fail_unless_equals_float(values[0], a);
  fail_unless_equals_float(values[1], b);
}

GST_START_TEST(each_frame_is_multiplied) {
  GstHarness *harness = new_harness(PRODUCT, TENSOR("3"));
  expect_result(harness, new_frame(1, 2, 3), 2.5F, -1);
  expect_result(harness, new_frame(0, 0, 8), 4, -8);
  gst_harness_teardown(harness);
}
GST_END_TEST

GST_START_TEST(a_loop_holds_still_on_a_gap) {
  GstHarness *harness = new_harness(PRODUCT " ! aointegrator gain=0.5", TENSOR("3"));
  expect_result(harness, new_frame(2, 4, 0), -1, -2);
  GstBuffer *gap = new_frame(9, 9, 9);
  GST_BUFFER_FLAG_SET(gap, GST_BUFFER_FLAG_GAP);
  expect_result(harness, gap, -1, -2);
  expect_result(harness, new_frame(2, 4, 0), -2, -4);
  gst_harness_teardown(harness);
}
GST_END_TEST

GST_START_TEST(a_frame_of_another_size_is_an_error) {
  GstHarness *harness = new_harness(PRODUCT, TENSOR("3"));
  /* A harness has no bus, and messages are lost without one. */
  g_autoptr(GstBus) bus = gst_bus_new();
  gst_element_set_bus(harness->element, bus);

  fail_if(gst_harness_push(harness, gst_harness_create_buffer(harness, 8)) == GST_FLOW_OK);
  fail_unless_equals_int((int)gst_harness_buffers_received(harness), 0);
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR);
  fail_unless(message != NULL);
  g_autoptr(GError) error = NULL;
  gst_message_parse_error(message, &error, NULL);
  fail_unless(strstr(error->message, "8 bytes") != NULL, "%s", error->message);

  gst_bus_set_flushing(bus, TRUE);
  gst_harness_teardown(harness);
}
GST_END_TEST

static Suite *product_suite(void) {
  TCase *cases = tcase_create("general");
  /* Each test is a process of its own, and starting CUDA can take seconds. */
  tcase_set_timeout(cases, 60);
  tcase_add_test(cases, each_frame_is_multiplied);
  tcase_add_test(cases, a_loop_holds_still_on_a_gap);
  tcase_add_test(cases, a_frame_of_another_size_is_an_error);
  Suite *suite = suite_create("product");
  suite_add_tcase(suite, cases);
  return suite;
}

GST_CHECK_MAIN(product)
