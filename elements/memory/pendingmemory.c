#include "elements/memory/pendingmemory.h"

#include "core/base/memory.h"

G_DECLARE_FINAL_TYPE(GmmPendingAllocator, gmm_pending_allocator, GMM, PENDING_ALLOCATOR,
                     GstAllocator)

struct _GmmPendingAllocator {
  GstAllocator parent;
  GmmComputeMemory compute;
  gpointer data;
  GDestroyNotify free_data;
};

G_DEFINE_TYPE(GmmPendingAllocator, gmm_pending_allocator, GST_TYPE_ALLOCATOR)

static GstMemory *allocate(GstAllocator *allocator, gsize size, GstAllocationParams *params) {
  gsize room = MAX(1, params->prefix + size + params->padding);
  void *values = gmm_memory_new(room, NULL);
  if (!values)
    return NULL;
  GmmPendingMemory *self = g_new0(GmmPendingMemory, 1);
  self->values = values;
  gst_memory_init(&self->memory, GST_MEMORY_FLAG_NO_SHARE, allocator, NULL, room, 0, params->prefix,
                  size);
  return &self->memory;
}

static void free_memory(GstAllocator *allocator, GstMemory *memory) {
  gmm_memory_free(((GmmPendingMemory *)memory)->values, memory->maxsize);
  g_free(memory);
}

static gpointer map(GstMemory *memory, gsize size, GstMapFlags flags) {
  GmmPendingMemory *self = (GmmPendingMemory *)memory;
  const GmmPendingAllocator *allocator = (GmmPendingAllocator *)memory->allocator;
  if (self->pending)
    allocator->compute(allocator->data, self);
  if (flags & GST_MAP_WRITE)
    self->written = TRUE;
  return self->failed && flags & GST_MAP_READ ? NULL : self->values;
}

static void unmap(GstMemory *memory) {}

static void finalize(GObject *object) {
  GmmPendingAllocator *self = GMM_PENDING_ALLOCATOR(object);
  self->free_data(self->data);
  G_OBJECT_CLASS(gmm_pending_allocator_parent_class)->finalize(object);
}

static void gmm_pending_allocator_class_init(GmmPendingAllocatorClass *klass) {
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_ALLOCATOR_CLASS(klass)->alloc = allocate;
  GST_ALLOCATOR_CLASS(klass)->free = free_memory;
}

static void gmm_pending_allocator_init(GmmPendingAllocator *self) {
  self->parent.mem_type = "GpumatmulPending";
  self->parent.mem_map = map;
  self->parent.mem_unmap = unmap;
}

GstAllocator *gmm_pending_allocator_new(GmmComputeMemory compute, gpointer data,
                                        GDestroyNotify free_data) {
  GmmPendingAllocator *self = g_object_new(gmm_pending_allocator_get_type(), NULL);
  self->compute = compute;
  self->data = data;
  self->free_data = free_data;
  return gst_object_ref_sink(self);
}
