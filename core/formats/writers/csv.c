/* CSV: one line for each row, flattened, with no header. One core can barely format a fast camera's
 * frames, so a few threads take a piece each.
 *
 * A killed process leaves a write cut off at the end of a page, and half a line would read as a
 * ragged row or a wrong number. So a line that crosses into another page is written as a comment,
 * and gets its first character when all of it is there. */
#include "core/decimal.h"
#include "core/formats/writers/format.h"

#define PAGE 4096
#define PIECE_VALUES ((gsize)32768)
#define PIECE_ROOM (PIECE_VALUES * GMM_DECIMAL_ROOM)
#define MAX_THREADS 4

typedef struct {
  const GmmOutput *output;
  const char *values; /* the start of a row */
  gsize first, last;  /* indices from there; `last` is the first of the next piece */
  char *text, *end;
} Piece;

typedef struct {
  GThreadPool *pool; /* made when first needed */
  GAsyncQueue *done;
} Workers;

/* The line that is a comment for now. */
typedef struct {
  guint64 position;
  char first; /* 0 if there is none */
} Withheld;

static void format_piece(Piece *piece) {
  const GmmOutput *output = piece->output;
  gsize size = gmm_type_size(output->type);
  char *end = piece->text;
  for (gsize at = piece->first, count; at < piece->last; at += count) {
    gsize rest_of_row = output->row_values - at % output->row_values;
    count = MIN(MIN(rest_of_row, piece->last - at), GMM_DECIMAL_RUN);
    end = gmm_decimal_write(end, output->type, piece->values + at * size, count);
    *end++ = count == rest_of_row ? '\n' : ',';
  }
  piece->end = end;
}

static void work(gpointer piece, gpointer done) {
  format_piece(piece);
  g_async_queue_push(done, piece);
}

static void format_pieces(Workers *workers, Piece *pieces, gsize count) {
  if (count > 1 && !workers->pool)
    workers->pool = g_thread_pool_new(work, workers->done, MAX_THREADS - 1, TRUE, NULL);
  gsize shared = workers->pool && g_thread_pool_get_num_threads(workers->pool) > 0 ? count - 1 : 0;
  for (gsize i = 0; i < count; i++) {
    if (i < shared)
      g_thread_pool_push(workers->pool, &pieces[i], NULL);
    else
      format_piece(&pieces[i]);
  }
  for (gsize i = 0; i < shared; i++)
    g_async_queue_pop(workers->done);
}

/* Each write has the whole lines that fit in the page, and the one after them as a comment. */
static gboolean write_piece(GmmOutput *output, const Piece *piece, Withheld *line, GError **error) {
  for (char *text = piece->text, *stop; text < piece->end; text = stop) {
    char *crossing = text;
    if (!line->first) {
      char *last = memrchr(text, '\n', MIN(PAGE - output->end % PAGE, (gsize)(piece->end - text)));
      crossing = last ? last + 1 : text;
      if (crossing < piece->end) {
        *line = (Withheld){output->end + (gsize)(crossing - text), *crossing};
        *crossing = '#';
      }
    }
    char *newline = memchr(crossing, '\n', (gsize)(piece->end - crossing));
    stop = newline ? newline + 1 : piece->end;
    if (!gmm_output_append(output, text, (gsize)(stop - text), error) ||
        (newline && !gmm_output_write(output, line->position, &line->first, 1, error)))
      return FALSE;
    if (newline)
      line->first = 0;
  }
  return TRUE;
}

static void begin(GmmOutput *output) {
  Workers *workers = g_new0(Workers, 1);
  workers->done = g_async_queue_new();
  output->state = workers;
}

static gboolean append(GmmOutput *output, const void *values, gsize rows, GError **error) {
  char *text = gmm_scratch_get(&output->scratch, MAX_THREADS * PIECE_ROOM, error);
  if (!text)
    return FALSE;
  Withheld line = {0};
  for (gsize at = 0, total = rows * output->row_values; at < total;) {
    Piece pieces[MAX_THREADS];
    gsize count = 0;
    for (; count < MAX_THREADS && at < total; count++, at += PIECE_VALUES)
      pieces[count] = (Piece){
          output, values, at, MIN(at + PIECE_VALUES, total), text + count * PIECE_ROOM, NULL};
    format_pieces(output->state, pieces, count);
    for (gsize i = 0; i < count; i++) {
      if (!write_piece(output, &pieces[i], &line, error))
        return FALSE;
    }
  }
  return TRUE;
}

static void free_state(GmmOutput *output) {
  Workers *workers = output->state;
  if (workers->pool)
    g_thread_pool_free(workers->pool, FALSE, TRUE);
  g_async_queue_unref(workers->done);
  g_free(workers);
}

const GmmWriteFormat gmm_write_csv = {
    .title = "CSV",
    .extensions = {".csv"},
    .holds_complex = TRUE,
    .begin = begin,
    .append = append,
    .free_state = free_state,
};
