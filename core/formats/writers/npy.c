/* NumPy's npy, version 1. The header has room for any count of rows, and is rewritten in place. */
#include "core/formats/writers/format.h"

#define PREAMBLE 10
#define ALIGNMENT 64

static char *describe(const GmmOutput *output, guint64 rows) {
  /* NumPy's letter for a kind of type is the first of its name. */
  GString *text = g_string_new("");
  gsize size = gmm_type_size(output->type);
  const char *order = G_BYTE_ORDER == G_LITTLE_ENDIAN ? "<" : ">";
  g_string_printf(text, "{'descr': '%s%c%zu', 'fortran_order': False, 'shape': (%" G_GUINT64_FORMAT,
                  size == 1 ? "|" : order, gmm_type_name(output->type)[0], size, rows);
  for (guint i = 0; i < output->row.rank; i++)
    g_string_append_printf(text, ", %zu", output->row.axes[i]);
  return g_string_free(g_string_append(text, "), }"), FALSE);
}

static gsize header_size(const GmmOutput *output) {
  g_autofree char *longest = describe(output, G_MAXUINT64);
  return (PREAMBLE + strlen(longest) + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
}

static void begin(GmmOutput *output) {
  output->end = header_size(output);
}

static gboolean append(GmmOutput *output, const void *values, gsize rows, GError **error) {
  return gmm_output_append(output, values, rows * gmm_output_row_bytes(output), error);
}

static gboolean commit(GmmOutput *output, GError **error) {
  int length = (int)header_size(output) - PREAMBLE;
  g_autofree char *description = describe(output, output->rows);
  g_autofree char *header = g_strdup_printf("\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length & 0xff,
                                            length >> 8, length - 1, description);
  return gmm_output_write(output, 0, header, PREAMBLE + (gsize)length, error);
}

const GmmWriteFormat gmm_write_npy = {
    .title = "npy",
    .extensions = {".npy"},
    .holds_complex = TRUE,
    .holds_half = TRUE,
    .begin = begin,
    .append = append,
    .commit = commit,
};
