/* An element's output buffers, from a pool of its own or from downstream's. Once the largest has
 * been seen, none is allocated. */
#pragma once

#include <gst/gst.h>

typedef struct {
  GstBufferPool *pool;
  GstAllocator *allocator; /* for a pool of its own; may be NULL, and is the owner's to free */
  gboolean borrowed;
  gsize size;
  GstBuffer *next; /* NULL, or mapped for writing */
  GstMapInfo map;
} GmmOutputPool;

/* Takes the reference to a pool that is configured for buffers of `size`. */
void gmm_output_pool_borrow(GmmOutputPool *self, GstBufferPool *pool, gsize size);

/* Gives a buffer that is mapped for writing. `error` is set with GST_FLOW_ERROR. */
GstFlowReturn gmm_output_pool_acquire(GmmOutputPool *self, gsize size, GstBuffer **buffer,
                                      GstMapInfo *map, GError **error);

/* Where the values of the next buffer go; NULL if there is none to be had. */
void *gmm_output_pool_peek(GmmOutputPool *self, gsize size);

/* While no frame waits: gets the next buffer ready, if the pool has one to give at once. */
void gmm_output_pool_refill(GmmOutputPool *self);

/* Draws that buffer into the cache again. */
void gmm_output_pool_warm_up(const GmmOutputPool *self);

void gmm_output_pool_clear(GmmOutputPool *self);
