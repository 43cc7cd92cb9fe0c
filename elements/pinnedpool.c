#include "elements/pinnedpool.h"

/* Pinned memory cannot be paged out, so an unbounded queue upstream gets ordinary memory beyond
 * this. */
#define MAX_PINNED_BYTES ((gsize)1 << 30)

#define MEMORY_FLAG_PINNED (GST_MEMORY_FLAG_LAST << 8)

struct _GmmPinnedPool {
  GstBufferPool parent;
  const GmmBackend *backend;
  int device;
  guint size;
  GstAllocationParams params;
  _Atomic gsize pinned_bytes;
};

G_DEFINE_TYPE(GmmPinnedPool, gmm_pinned_pool, GST_TYPE_BUFFER_POOL)

/* It may outlive its buffer and its pool, so it keeps the pool's facts and not the pool. */
typedef struct {
  const GmmBackend *backend;
  int device;
  void *data;
  GWeakRef pool;
  gsize bytes;
} Allocation;

static void free_allocation(gpointer data) {
  Allocation *allocation = data;
  g_autoptr(GmmPinnedPool) pool = g_weak_ref_get(&allocation->pool);
  if (pool)
    pool->pinned_bytes -= allocation->bytes;
  allocation->backend->free_pinned(allocation->device, allocation->data);
  g_weak_ref_clear(&allocation->pool);
  g_free(allocation);
}

static gboolean set_config(GstBufferPool *pool, GstStructure *config) {
  GmmPinnedPool *self = GMM_PINNED_POOL(pool);
  gst_allocation_params_init(&self->params);
  return gst_buffer_pool_config_get_params(config, NULL, &self->size, NULL, NULL) &&
         gst_buffer_pool_config_get_allocator(config, NULL, &self->params) &&
         GST_BUFFER_POOL_CLASS(gmm_pinned_pool_parent_class)->set_config(pool, config);
}

static GstFlowReturn alloc_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                  GstBufferPoolAcquireParams *params) {
  GmmPinnedPool *self = GMM_PINNED_POOL(pool);
  gsize bytes = self->params.prefix + self->size + self->params.padding;
  void *data = self->pinned_bytes + bytes <= MAX_PINNED_BYTES
                   ? self->backend->new_pinned(self->device, bytes, NULL)
                   : NULL;
  if (data && ((guintptr)data & self->params.align) != 0)
    self->backend->free_pinned(self->device, g_steal_pointer(&data));
  if (!data)
    return GST_BUFFER_POOL_CLASS(gmm_pinned_pool_parent_class)->alloc_buffer(pool, buffer, params);

  Allocation *allocation = g_new(Allocation, 1);
  *allocation =
      (Allocation){.backend = self->backend, .device = self->device, .data = data, .bytes = bytes};
  g_weak_ref_init(&allocation->pool, self);
  self->pinned_bytes += bytes;
  *buffer =
      gst_buffer_new_wrapped_full((GstMemoryFlags)MEMORY_FLAG_PINNED, data, bytes,
                                  self->params.prefix, self->size, allocation, free_allocation);
  return GST_FLOW_OK;
}

static void gmm_pinned_pool_class_init(GmmPinnedPoolClass *klass) {
  GST_BUFFER_POOL_CLASS(klass)->set_config = set_config;
  GST_BUFFER_POOL_CLASS(klass)->alloc_buffer = alloc_buffer;
}

static void gmm_pinned_pool_init(GmmPinnedPool *self) {}

GstBufferPool *gmm_pinned_pool_new(const GmmBackend *backend, int device, GstCaps *caps, guint size,
                                   guint min_buffers) {
  GmmPinnedPool *self = gst_object_ref_sink(g_object_new(GMM_TYPE_PINNED_POOL, NULL));
  self->backend = backend;
  self->device = device;
  GstStructure *config = gst_buffer_pool_get_config(GST_BUFFER_POOL(self));
  gst_buffer_pool_config_set_params(config, caps, size, min_buffers, 0);
  gst_buffer_pool_set_config(GST_BUFFER_POOL(self), config);
  return GST_BUFFER_POOL(self);
}

gboolean gmm_buffer_is_pinned(GstBuffer *buffer) {
  return buffer->pool && GMM_IS_PINNED_POOL(buffer->pool) && gst_buffer_n_memory(buffer) == 1 &&
         GST_MEMORY_FLAG_IS_SET(gst_buffer_peek_memory(buffer, 0), MEMORY_FLAG_PINNED);
}
