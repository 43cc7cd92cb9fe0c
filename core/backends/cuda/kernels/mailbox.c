#include "core/backends/cuda/kernels/mailbox.h"

#include "core/base/vectorise.h"

#include <stdatomic.h>
#include <string.h>

GMM_VECTORISED void gmm_mailbox_empty(guint32 *box, gsize words) {
  for (gsize i = 0; i < words; i++)
    box[i] = GMM_MAILBOX_EMPTY;
}

static inline __attribute__((always_inline)) gboolean is_full(const guint32 *box, gsize words) {
  guint32 missing = 0;
  for (gsize i = 0; i < words; i++)
    missing |= box[i] == GMM_MAILBOX_EMPTY;
  /* Also tells the compiler that the memory changes behind its back. */
  atomic_thread_fence(memory_order_acquire);
  return !missing;
}

GMM_VECTORISED gboolean gmm_mailbox_is_full(const guint32 *box, gsize words) {
  return is_full(box, words);
}

/* A word changes once, so one that has been seen to arrive can be read again. */
GMM_VECTORISED gboolean gmm_mailbox_collect(guint32 *box, gsize words, void *target) {
  if (!is_full(box, words))
    return FALSE;
  memcpy(target, box, words * sizeof *box);
  for (gsize i = 0; i < words; i++)
    box[i] = GMM_MAILBOX_EMPTY;
  return TRUE;
}

GMM_VECTORISED gboolean gmm_mailbox_post(guint32 *restrict box, const void *restrict words,
                                         gsize count) {
  guint32 flipped = 0;
  for (gsize i = 0; i < count; i++) {
    guint32 word;
    memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
    box[i] = word ^ (word == GMM_MAILBOX_EMPTY);
    flipped |= word == GMM_MAILBOX_EMPTY;
  }
  return !flipped;
}
