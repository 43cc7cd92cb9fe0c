/* An application that starts and ends MPI itself, as one with mpi4py does.
 *
 *   application multiple|funneled BACKEND
 *
 * It runs a pipeline before MPI ends and again after, and prints "played" or the error. */
#include <gst/gst.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

static void play(const char *backend) {
  g_autofree char *line = g_strdup_printf(
      "videotestsrc num-buffers=1 pattern=white ! video/x-raw,format=GRAY8,width=2,height=1 ! "
      "gpumatmul matrix=<<1,0>,<1,1>,<1,2>> backend=%s ! matrixprint style=plain ! fakesink",
      backend);
  g_autoptr(GstElement) pipeline = gst_object_ref_sink(gst_parse_launch(line, NULL));
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  g_autoptr(GError) error = NULL;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    gst_message_parse_error(message, &error, NULL);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  puts(error ? error->message : "played");
  fflush(stdout);
}

/* The plugin must leave the application's communicator, and its error handler, alone. */
static gboolean world_is_untouched(void) {
  MPI_Errhandler handler;
  int waiting = TRUE;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting, MPI_STATUS_IGNORE);
  return handler == MPI_ERRORS_ARE_FATAL && !waiting;
}

static const int handled[] = {SIGPIPE, SIGINT, SIGTERM};

static void handle(int number) {
  _Exit(number);
}

static gboolean handlers_are_untouched(void) {
  gboolean untouched = TRUE;
  for (gsize i = 0; i < G_N_ELEMENTS(handled); i++)
    untouched &= signal(handled[i], SIG_DFL) == handle;
  return untouched;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  int level;
  MPI_Init_thread(NULL, NULL,
                  g_str_equal(argv[1], "multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &level);
  gst_init(NULL, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(handled); i++)
    signal(handled[i], handle);
  play(argv[2]);
  gboolean untouched = world_is_untouched() && handlers_are_untouched();
  MPI_Finalize();
  play(argv[2]);
  return untouched ? 0 : 1;
}
