/* CSV: one line for each row, flattened, with no header.
 *
 * A killed process leaves a write cut off at the end of a page, and half a line would read as a
 * ragged row or a wrong number. So a line that crosses into another page is written as a comment,
 * and gets its first character when all of it is there. */
#include "core/decimal.h"
#include "core/formats/writers/format.h"

#define PAGE 4096
#define PIECE ((gsize)256 << 10)

typedef struct {
  GmmOutput *output;
  char *text;
  gsize length;
  guint64 line;  /* where the newest line starts in the file */
  char withheld; /* its first character, while the file has '#' there */
} Pending;

static gboolean write_pending(Pending *pending, GError **error) {
  gsize length = pending->length;
  pending->length = 0;
  return gmm_output_append(pending->output, pending->text, length, error);
}

static gboolean write_as_comment(Pending *pending, GError **error) {
  if (!pending->withheld) {
    char *first = pending->text + (pending->line - pending->output->end);
    pending->withheld = *first;
    *first = '#';
  }
  return write_pending(pending, error);
}

static gboolean add_line(Pending *pending, const char *values, GError **error) {
  GmmOutput *output = pending->output;
  gsize size = gmm_type_size(output->type);
  pending->line = output->end + pending->length;
  pending->withheld = 0;
  for (gsize i = 0; i < output->row_values; i++) {
    if (pending->length > PIECE && !write_as_comment(pending, error))
      return FALSE;
    char *end = gmm_decimal_write(pending->text + pending->length, output->type, values + i * size);
    *end = i + 1 < output->row_values ? ',' : '\n';
    pending->length = (gsize)(end + 1 - pending->text);
  }
  if (!pending->withheld && output->end % PAGE + pending->length <= PAGE)
    return TRUE;
  return write_as_comment(pending, error) &&
         gmm_output_write(output, pending->line, &pending->withheld, 1, error);
}

static gboolean append(GmmOutput *output, const void *values, gsize rows, GError **error) {
  Pending pending = {.output = output,
                     .text = gmm_scratch_get(&output->scratch, PIECE + GMM_DECIMAL_ROOM, error)};
  if (!pending.text)
    return FALSE;
  gsize row_bytes = gmm_output_row_bytes(output);
  for (gsize row = 0; row < rows; row++) {
    if (!add_line(&pending, (const char *)values + row * row_bytes, error))
      return FALSE;
  }
  return write_pending(&pending, error);
}

const GmmWriteFormat gmm_write_csv = {
    .title = "CSV",
    .extensions = {".csv"},
    .holds_complex = TRUE,
    .append = append,
};
