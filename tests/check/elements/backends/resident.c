/* resident=true against the reference, and the combinations that are refused. */
#include "tests/check/elements/backends/suite.h"

#include "tests/support/cuda.h"

static void run_single_and_half(const GmmTestBackend *backend, const GmmTrial *trials,
                                gsize count) {
  for (gsize i = 0; i < 2 * count; i++) {
    GmmTrial trial = trials[i / 2];
    trial.resident = TRUE;
    trial.precision = i % 2 ? "half" : "single";
    gmm_trial_run(backend, &trial);
  }
}

GST_START_TEST(test_odd_shapes) {
  const GmmTestBackend *backend = gmm_test_backend();
  static const GmmTrial trials[] = {
      {.rows = 1, .columns = 1},
      {.rows = 131, .columns = 1},
      {.rows = 7, .columns = 9, .transpose = TRUE},
      {.rows = 349, .columns = 607},
      {.rows = 4001, .columns = 67},
      {.rows = 13, .columns = 4099, .pinned = TRUE},
      /* A frame larger than a multiprocessor's shared memory. */
      {.rows = 3, .columns = 70001},
      {.rows = 37, .columns = 53, .parts = 3, .partition = "outputs"},
      {.rows = 37, .columns = 53, .parts = 3, .partition = "inputs", .input = "uint8"},
      {.rows = 19,
       .columns = 121 * 119,
       .input = "GRAY16_LE",
       .height = 119,
       .parts = 2,
       .partition = "inputs"},
      {.rows = 19, .columns = 121 * 119, .input = "GRAY8", .height = 119},
  };
  run_single_and_half(backend, trials, G_N_ELEMENTS(trials));
}
GST_END_TEST;

/* Part of it is read from memory for each frame, in an order that alternates. */
GST_START_TEST(test_matrix_larger_than_the_chip) {
  const GmmTestBackend *backend = gmm_test_backend();
  static const GmmTrial trials[] = {
      {.rows = 1201, .columns = 14401, .resident = TRUE, .buffers = 3},
      {.rows = 4099,
       .columns = 8 * 1031,
       .resident = TRUE,
       .buffers = 2,
       .precision = "half",
       .slices = 8},
  };
  GMM_RUN_TRIALS(backend, trials);
}
GST_END_TEST;

GST_START_TEST(test_random_settings) {
  const GmmTestBackend *backend = gmm_test_backend();
  GmmDice dice = {gmm_test_seed()};
  for (guint i = 0, done = 0; done < gmm_test_count(backend->is_gpu ? 32 : 160); i++) {
    const GmmTestFormat *input = &gmm_test_formats[i % GMM_TEST_FORMATS];
    if (input->kind == 'c' || input->medium == GMM_TEST_AUDIO)
      continue;
    GmmTrial trial = {.resident = TRUE, .input = input->name};
    trial.precision = gmm_dice_one_in(&dice, 2) ? "half" : "single";
    trial.parts = gmm_dice_between(&dice, 1, 3);
    trial.slices = gmm_dice_one_in(&dice, 2) ? gmm_dice_between(&dice, 2, 9) : 1;
    trial.partition = trial.slices == 1 && gmm_dice_one_in(&dice, 2) ? "inputs" : "outputs";
    trial.height = input->medium == GMM_TEST_VIDEO ? gmm_dice_between(&dice, 1, 5) : 1;
    trial.rows = gmm_dice_between(&dice, trial.parts, gmm_dice_one_in(&dice, 2) ? 9 : 600);
    trial.columns = trial.slices * trial.height * gmm_dice_between(&dice, trial.parts, 150);
    trial.transpose = gmm_dice_one_in(&dice, 2);
    trial.pinned = gmm_dice_one_in(&dice, 4);
    trial.alpha = gmm_dice_one_in(&dice, 2) ? 3 * gmm_dice_real(&dice) : 1;
    trial.beta = gmm_dice_one_in(&dice, 3) ? 0.7 * gmm_dice_real(&dice) : 0;
    trial.bias = gmm_dice_one_in(&dice, 3);
    gmm_trial_run(backend, &trial);
    done++;
  }
}
GST_END_TEST;

GST_START_TEST(test_frame_counter_wraps) {
  const GmmTestBackend *backend = gmm_test_backend();
  static const GmmTrial trials[] = {
      {.rows = 17, .columns = 33, .resident = TRUE, .buffers = 600},
      {.rows = 17, .columns = 33, .resident = TRUE, .buffers = 300, .slices = 3},
  };
  GMM_RUN_TRIALS(backend, trials);
}
GST_END_TEST;

/* Frames are read where they lie, and each lies elsewhere than the last and has new values. So an
 * address or a value that the kernel reads before the call gives a wrong sum. */
GST_START_TEST(test_frame_is_never_read_before_its_call) {
  enum { COLUMNS = 2048, BUFFERS = 3 };
  g_autoptr(GmmHarness) harness = gmm_harness_new("gpumatmul resident=true backend=cuda");
  gmm_harness_set_sample(harness, "matrix-sample", "uint8", "2048:1",
                         gst_buffer_new_wrapped(memset(g_malloc(COLUMNS), 1, COLUMNS), COLUMNS));
  gmm_harness_start(harness);
  gmm_harness_set_tensors(harness, "uint8", "2048");
  g_autoptr(GstBufferPool) pool = gmm_harness_offered_pool(harness);
  GstBuffer *frames[BUFFERS] = {NULL};
  for (guint i = 0; i + 1 < BUFFERS; i++)
    gmm_check(gst_buffer_pool_acquire_buffer(pool, &frames[i], NULL) == GST_FLOW_OK, "no buffer");
  frames[BUFFERS - 1] = gst_buffer_new_allocate(NULL, COLUMNS, NULL);
  for (guint frame = 0; frame < 1000 * gmm_test_count(50); frame++) {
    guint8 value = frame % 251;
    float sum = -1;
    gst_buffer_memset(frames[frame % BUFFERS], 0, value, COLUMNS);
    gmm_harness_push(harness, gst_buffer_ref(frames[frame % BUFFERS]));
    GstBuffer *result = gmm_harness_pull(harness);
    gst_buffer_extract(result, 0, &sum, sizeof sum);
    gmm_test_recycle(result);
    gmm_check(sum == (float)value * COLUMNS, "frame %u gave %g", frame, sum);
  }
  for (guint i = 0; i < BUFFERS; i++)
    gst_buffer_unref(frames[i]);
  gst_buffer_pool_set_active(pool, FALSE);
}
GST_END_TEST;

GST_START_TEST(test_pixel_type_changes_in_mid_stream) {
  const GmmTestBackend *backend = gmm_test_backend();
  static const char *const frames[][3] = {{"uint8", "1 10 255", "786 1584"},
                                          {"float32", "1 10 -0.5", "19.5 51"},
                                          {"uint16", "0 0 65535", "196605 393210"},
                                          {"int16", "-1 0 0", "-1 -4"},
                                          {"int8", "0 -128 0", "-256 -640"}};
  g_autoptr(GmmHarness) harness =
      gmm_harness_new("gpumatmul resident=true " GMM_SMALL_MATRIX " backend=%s", backend->name);
  gmm_harness_start(harness);
  for (gsize i = 0; i < G_N_ELEMENTS(frames); i++) {
    gmm_harness_set_tensors(harness, frames[i][0], "3");
    gmm_harness_expect_result(harness, frames[i][1], frames[i][2]);
  }
  gmm_harness_expect_stat(harness, "runner", "resident");
}
GST_END_TEST;

typedef struct {
  const char *settings, *type, *dimensions, *phrases;
} Refusal;

/* Some are known at the start, and others only from the caps. */
static void expect_refused(const GmmTestBackend *backend, const Refusal *refusal) {
  gmm_test_context("%s and %s frames", refusal->settings, refusal->type);
  g_autoptr(GmmHarness) harness =
      gmm_harness_new("gpumatmul matrix=<<1,2,3,4>,<5,6,7,8>> backend=%s devices=0 %s",
                      backend->name, refusal->settings);
  if (gmm_harness_try_start(harness)) {
    if (refusal->dimensions)
      gmm_harness_set_tensors(harness, refusal->type, refusal->dimensions);
    else
      gmm_harness_set_audio(harness, refusal->type, 4);
    for (int i = 0; i < 2; i++)
      gmm_harness_try_push(harness, gmm_test_buffer(refusal->type, "1 2 3 4"));
  }
  gboolean never = backend->table->remote && g_str_has_prefix(refusal->settings, "slices");
  gmm_harness_expect_error(harness, never ? "slices" : refusal->phrases);
  gmm_harness_expect_no_output(harness);
}

GST_START_TEST(test_combinations_are_refused_by_name) {
  const GmmTestBackend *backend = gmm_test_backend();
  static const Refusal refusals[] = {
      {"resident=true precision=double", "float32", "4", "resident|double"},
      {"fuse=true precision=double", "float32", "4", "fuse=true|double"},
      {"resident=true matrix=<<1j,2,3,4>>", "float32", "4", "resident|complex"},
      {"resident=true", "complex64", "4", "resident|complex"},
      {"resident=true iq=true", "float32", "8", "resident|complex"},
      {"resident=true batch=2", "float32", "4", "resident|batch"},
      {"resident=true", "float32", "4:2", "resident|many frames"},
      {"resident=true", "F32LE", NULL, "resident|many frames"},
      {"slices=2 precision=double", "float32", "2", "slices|double"},
      {"slices=2 matrix=<<1j,2,3,4>>", "float32", "2", "slices|complex"},
      {"slices=2", "complex64", "2", "slices|complex"},
      {"slices=2 batch=2", "float32", "2", "slices|batch"},
      {"slices=2", "float32", "2:3", "slices"},
      {"slices=2 matrix=<<1,2,3,4,5,6,7,8>>", "F32LE", NULL, "slices|many frames"},
      {"slices=2 devices=0,0 partition=inputs", "float32", "2", "slices|partition=inputs"},
      {"slices=2 devices=0,0,0", "float32", "2", "slices"},
      {"slices=3", "float32", "1", "slices|4"},
      {"precision=half matrix=<<1j,2,3,4>>", "float32", "4", "half|complex"},
      {"precision=half", "complex64", "4", "half|complex"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++)
    expect_refused(backend, &refusals[i]);
}
GST_END_TEST;

GST_START_TEST(test_matrix_that_does_not_fit_is_refused) {
  const GmmTestBackend *backend = gmm_test_backend();
  static const Refusal refusals[] = {
      {"memory-limit=16 resident=true", "float32", "4", "resident|fit"},
      {"memory-limit=8 precision=half", "float32", "4", "half|fit"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++)
    expect_refused(backend, &refusals[i]);
  if (!backend->table->remote) /* which refuses slices in any case */
    expect_refused(backend, &(Refusal){"memory-limit=16 slices=2", "float32", "2", "slices|fit"});
}
GST_END_TEST;

GST_START_TEST(test_device_memory_is_refused) {
  g_autoptr(GstBuffer) frame = gmm_test_to_device(gmm_test_buffer(NULL, "1 10 100"));
  g_autoptr(GmmHarness) harness =
      gmm_harness_new("gpumatmul resident=true backend=cuda " GMM_SMALL_MATRIX);
  gmm_harness_start(harness);
  gmm_harness_set_tensors(harness, "float32", "3");
  gmm_harness_try_push(harness, frame ? gst_buffer_ref(frame) : NULL);
  gmm_harness_expect_error(harness, "device memory|resident");
  gmm_harness_expect_no_output(harness);
}
GST_END_TEST;

void gmm_add_resident_tests(Suite *suite) {
  TCase *tc = gmm_tcase_threaded(suite, "resident");
  gmm_add_test(tc, test_odd_shapes, GMM_ON_BACKENDS);
  gmm_add_test(tc, test_matrix_larger_than_the_chip, GMM_ON_BACKENDS);
  gmm_add_test(tc, test_random_settings, GMM_ON_BACKENDS);
  gmm_add_test(tc, test_frame_counter_wraps, GMM_ON_BACKENDS);
  gmm_add_test(tc, test_frame_is_never_read_before_its_call, GMM_ON_CUDA);
  gmm_add_test(tc, test_pixel_type_changes_in_mid_stream, GMM_ON_BACKENDS);
  gmm_add_test(tc, test_combinations_are_refused_by_name, GMM_ON_BACKENDS);
  gmm_add_test(tc, test_matrix_that_does_not_fit_is_refused, GMM_ON_GPUS);
  gmm_add_test(tc, test_device_memory_is_refused, GMM_ON_CUDA);
}
