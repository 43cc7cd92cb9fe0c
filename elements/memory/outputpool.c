#include "elements/memory/outputpool.h"

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/spin.h"

#define CHECKED_BYTES ((gsize)16 << 20)

static gboolean grow(GmmOutputPool *self, gsize size, GError **error) {
  if (size > G_MAXINT)
    return gmm_fail(
        error, GMM_ERROR_FRAME,
        "one buffer's results would take %zu bytes, above the limit of 2 GiB; send fewer "
        "frames in each buffer",
        size);
  /* GStreamer's allocator aborts when it fails. */
  if (size >= CHECKED_BYTES && !gmm_memory_check(2 * size, error))
    return FALSE;
  gmm_output_pool_clear(self);
  self->pool = gst_buffer_pool_new();
  self->size = MAX(size, 1);
  GstStructure *config = gst_buffer_pool_get_config(self->pool);
  gst_buffer_pool_config_set_params(config, NULL, (guint)self->size, 2, 0);
  gst_buffer_pool_config_set_allocator(config, self->allocator,
                                       &(GstAllocationParams){.align = 63});
  gst_buffer_pool_set_config(self->pool, config);
  gst_buffer_pool_set_active(self->pool, TRUE);
  return TRUE;
}

void gmm_output_pool_borrow(GmmOutputPool *self, GstBufferPool *pool, gsize size) {
  gmm_output_pool_clear(self);
  *self = (GmmOutputPool){.pool = pool, .borrowed = pool != NULL, .size = size};
  if (pool)
    gst_buffer_pool_set_active(pool, TRUE);
}

static GstFlowReturn fetch(GmmOutputPool *self, gsize size, GstBufferPoolAcquireFlags flags) {
  GstFlowReturn outcome = gst_buffer_pool_acquire_buffer(
      self->pool, &self->next, &(GstBufferPoolAcquireParams){.flags = flags});
  if (outcome != GST_FLOW_OK)
    return outcome;
  if (size < self->size)
    gst_buffer_set_size(self->next, (gssize)size);
  if (gst_buffer_get_size(self->next) == size &&
      gst_buffer_map(self->next, &self->map, GST_MAP_WRITE))
    return GST_FLOW_OK;
  gst_clear_buffer(&self->next);
  return GST_FLOW_ERROR;
}

static void drop_next(GmmOutputPool *self) {
  if (self->next)
    gst_buffer_unmap(self->next, &self->map);
  gst_clear_buffer(&self->next);
}

GstFlowReturn gmm_output_pool_acquire(GmmOutputPool *self, gsize size, GstBuffer **buffer,
                                      GstMapInfo *map, GError **error) {
  if ((!self->pool || size > self->size) && !grow(self, size, error))
    return GST_FLOW_ERROR;
  if (G_UNLIKELY(size != self->size))
    drop_next(self);
  GstFlowReturn outcome =
      self->next ? GST_FLOW_OK : fetch(self, size, GST_BUFFER_POOL_ACQUIRE_FLAG_NONE);
  if (outcome == GST_FLOW_ERROR && self->borrowed)
    gmm_set_error(error, GMM_ERROR_MEMORY, "downstream's pool gave a buffer that is unusable");
  else if (outcome == GST_FLOW_ERROR)
    gmm_set_error(error, GMM_ERROR_MEMORY, "cannot allocate an output buffer of %zu bytes", size);
  *buffer = g_steal_pointer(&self->next);
  *map = self->map;
  return outcome;
}

void *gmm_output_pool_peek(GmmOutputPool *self, gsize size) {
  if (G_UNLIKELY(!self->next) && (self->pool || grow(self, size, NULL)))
    gmm_output_pool_refill(self);
  return self->next ? self->map.data : NULL;
}

void gmm_output_pool_refill(GmmOutputPool *self) {
  if (self->pool && !self->next &&
      fetch(self, self->size, GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT) == GST_FLOW_OK)
    gmm_output_pool_warm_up(self);
}

void gmm_output_pool_warm_up(const GmmOutputPool *self) {
  if (self->next)
    gmm_reclaim(self->map.data, self->size);
}

void gmm_output_pool_clear(GmmOutputPool *self) {
  drop_next(self);
  if (self->pool && !self->borrowed)
    gst_buffer_pool_set_active(self->pool, FALSE);
  gst_clear_object(&self->pool);
  self->borrowed = FALSE;
}
