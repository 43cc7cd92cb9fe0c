/* Results that the device writes straight to pinned memory, where the host sees each word arrive.
 * That is quicker than asking CUDA whether a kernel has ended, and needs no fence. */
#pragma once

#include <glib.h>

/* What the host leaves in a word that it has read. As a float it is a NaN that arithmetic does not
 * produce; a kernel flips the last bit of a word that happens to equal it. */
#define GMM_MAILBOX_EMPTY 0xffd5a3c6U

G_BEGIN_DECLS

void gmm_mailbox_empty(guint32 *box, gsize words);

/* Whether all the words have arrived. */
gboolean gmm_mailbox_is_full(const guint32 *box, gsize words);

/* Moves the words to `target` and empties them, if all have arrived. */
gboolean gmm_mailbox_collect(guint32 *box, gsize words, void *target);

/* The other way: fills words that a device watches. FALSE if a bit had to be flipped, which matters
 * unless they are floats. */
gboolean gmm_mailbox_post(guint32 *box, const void *words, gsize count);

G_END_DECLS

#ifdef __CUDACC__
static __device__ inline unsigned gmm_mailbox_word(unsigned word) {
  return word == GMM_MAILBOX_EMPTY ? word ^ 1 : word;
}
#endif
