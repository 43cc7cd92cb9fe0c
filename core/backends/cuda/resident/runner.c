/* The runner that rings the resident kernel. Its frame path makes no call into CUDA. */
#include "core/backends/cuda/kernels/mailbox.h"
#include "core/backends/cuda/part.h"
#include "core/backends/cuda/resident/block-allocation.h"
#include "core/backends/cuda/resident/supervisor.h"
#include "core/base/spin.h"

#include <stdatomic.h>
#include <string.h>

/* The device is told each time that this much more of the frame has been written. */
#define RING_BYTES ((gsize)8 << 10)

#define LOOK_AHEAD_SEGMENTS 8
#define LOOK_AHEAD_FROM 64 /* segments; fewer arrive all but at once */

/* What a part's two slots share. */
struct CudaResidentPart {
  CudaRegistration registration;
  guint users;
  char *frame;   /* pinned, like the doorbell and the mailbox */
  gsize written; /* bytes of `frame`, since the last push */
  ResidentRequest request;
  guint32 segments, collected, looked_at;
};

typedef struct {
  gboolean joined;
  _Atomic gboolean reloaded;
} Use;

CudaRegistration *gmm_cuda_registration_of(CudaPart *part) {
  return &part->resident->registration;
}

static void free_resident(CudaPart *part) {
  CudaResidentPart *self = g_steal_pointer(&part->resident);
  gmm_cuda_unregister(part->device, &self->registration);
  gmm_cuda_free_pinned(self->registration.group.doorbell);
  gmm_cuda_free(self->registration.group.input);
  g_free(self);
}

static gboolean allocate_resident(CudaSlot *slot, GError **error) {
  CudaPart *part = slot->part;
  ResidentGroup *group = &part->resident->registration.group;
  int blocks = 0;
  if (!gmm_cuda_check(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, part->device),
                      "starting up", error))
    return FALSE;
  gsize pieces = resident_pieces(group->matrix.columns);
  gsize frame_bytes = pieces * RESIDENT_PIECE_VALUES * sizeof(float);
  gsize words = gmm_cuda_most_segments(group->matrix.rows, blocks) * RESIDENT_SEGMENT_ROWS;
  gsize doorbell_bytes = 256;
  G_STATIC_ASSERT(sizeof(ResidentDoorbell) <= 256);
  char *pinned =
      gmm_cuda_allocate_pinned(doorbell_bytes + frame_bytes + words * sizeof(guint32), error);
  if (!pinned)
    return FALSE;
  memset(pinned, 0, doorbell_bytes + frame_bytes);
  group->doorbell = (ResidentDoorbell *)pinned;
  part->resident->frame = pinned + doorbell_bytes;
  group->mailbox = (guint32 *)(part->resident->frame + frame_bytes);
  gmm_mailbox_empty(group->mailbox, words);

  /* As though the last slice of a frame in this slot had just been served. */
  part->resident->request =
      (ResidentRequest){{.slot = slot->index, .slice = group->matrix.slices - 1}};
  group->doorbell->served = part->resident->request.bits;
  gsize input_bytes =
      sizeof *group->input + pieces * RESIDENT_FLAG_WORDS * sizeof(guint32) + frame_bytes;
  group->input = gmm_cuda_allocate(input_bytes, "a frame", error);
  return group->input && gmm_cuda_zero(group->input, input_bytes, slot->stream, error);
}

/* A slot that is not there stands on the other's memory, which the kernel may read ahead. */
static void point_at_slots(CudaPart *part, const CudaSlot *present, const CudaSlot *absent) {
  char *data[GMM_SLOTS];
  for (guint i = 0; i < GMM_SLOTS; i++) {
    const CudaSlot *slot = &part->slots[i];
    data[i] = ((const CudaRows *)(slot->running && slot != absent ? slot : present)->stored)->data;
  }
  part->resident->registration.group.matrix.data = data[0];
  part->resident->registration.group.other_slot = data[1];
}

static gboolean prepare(CudaSlot *slot, GError **error) {
  CudaPart *part = slot->part;
  if (!part->resident) {
    part->resident = g_new0(CudaResidentPart, 1);
    part->resident->registration.group.matrix = *(const CudaRows *)slot->stored;
    part->resident->registration.busy = &part->busy;
    if (!allocate_resident(slot, error) ||
        !gmm_cuda_register(part->device, &part->resident->registration, error)) {
      free_resident(part);
      return FALSE;
    }
  }
  part->resident->users++;
  ((Use *)slot->running)->joined = TRUE;
  point_at_slots(part, slot, NULL);
  part->base.runners[slot->index] = "resident";
  return TRUE;
}

static void clear(CudaSlot *slot) {
  CudaPart *part = slot->part;
  if (!((Use *)slot->running)->joined)
    return;
  if (--part->resident->users == 0)
    free_resident(part);
  else
    point_at_slots(part, &part->slots[1 - slot->index], slot);
}

static gboolean reload(CudaSlot *slot, GError **error) {
  ((Use *)slot->running)->reloaded = TRUE;
  slot->part->resident->registration.loads++;
  return TRUE;
}

static void ring(const CudaResidentPart *self, const void *frame, gsize values_ready) {
  ResidentDoorbell *doorbell = self->registration.group.doorbell;
  guint64 pieces = resident_pieces(values_ready);
  guint64 number = self->request.number;
  __atomic_store_n(&doorbell->address, number << RESIDENT_ADDRESS_BITS | (guintptr)frame,
                   __ATOMIC_RELAXED);
  __atomic_store_n(&doorbell->call, pieces << 32 | self->request.bits, __ATOMIC_RELEASE);
}

/* Pixels cross the bus as they are: fewer bytes to write, to fetch, and no conversion. */
static GmmType choose_wire(CudaResidentPart *self, const GmmEncoding *encoding) {
  if (encoding->scale != 1 || (encoding->type != GMM_UINT16 && encoding->type != GMM_UINT8)) {
    self->request.wire = RESIDENT_WIRE_FLOAT32;
    return GMM_FLOAT32;
  }
  self->request.wire = encoding->type == GMM_UINT16 ? RESIDENT_WIRE_UINT16 : RESIDENT_WIRE_UINT8;
  return encoding->type;
}

static void send_frame(CudaResidentPart *self, const GmmJob *job, gsize first) {
  gsize columns = self->registration.group.matrix.columns;
  GmmType wire = choose_wire(self, &job->encoding);
  gsize size = gmm_type_size(wire);
  GmmEncoding as_sent = gmm_encoding_plain(wire);
  const char *own = (const char *)job->x[0].frame + first * size;
  /* The device reads four values at a time. */
  if (job->place == GMM_PLACE_PINNED && gmm_encoding_equal(&job->encoding, &as_sent) &&
      (guintptr)own % (4 * size) == 0 && columns % 4 == 0) {
    ring(self, own, columns);
    return;
  }
  GmmValues values = {.data = job->x[0].frame, .encoding = job->encoding};
  for (gsize sent = 0; sent < columns;) {
    gsize count = columns - sent < 2 * RING_BYTES / size ? columns - sent : RING_BYTES / size;
    gmm_values_read(&values, first + sent, count, wire, self->frame + sent * size);
    sent += count;
    ring(self, self->frame, sent);
  }
  self->written = columns * size;
}

static gboolean start(CudaSlot *slot, const GmmJob *job, GError **error) {
  CudaResidentPart *self = slot->part->resident;
  Use *use = slot->running;
  self->request.number++;
  self->request.slot = slot->index;
  self->request.reloaded = use->reloaded && atomic_exchange(&use->reloaded, FALSE);
  self->request.slice = job->slice;
  self->request.segment_rows = self->registration.segment_rows;
  send_frame(self, job, slot->part->plan.first_column);
  self->segments = (self->registration.group.matrix.rows + self->request.segment_rows - 1) /
                   self->request.segment_rows;
  self->collected = 0;
  return TRUE;
}

/* Segments arrive in any order. While one is awaited, those behind it are drawn into the cache in
 * turn, so that few are left to fetch when it comes. */
static void look_ahead(CudaResidentPart *self) {
  for (int i = 0; i < LOOK_AHEAD_SEGMENTS && self->segments > LOOK_AHEAD_FROM; i++) {
    if (++self->looked_at >= self->segments)
      self->looked_at = self->collected;
    const guint32 *box =
        self->registration.group.mailbox + (gsize)self->looked_at * RESIDENT_SEGMENT_ROWS;
    __builtin_prefetch(box);
    __builtin_prefetch(box + self->request.segment_rows - 1);
  }
}

static cudaError_t poll(CudaSlot *slot, guint ticket) {
  CudaResidentPart *self = slot->part->resident;
  const ResidentGroup *group = &self->registration.group;
  gsize segment_rows = self->request.segment_rows;
  for (; self->collected < self->segments; self->collected++) {
    gsize first = self->collected * segment_rows;
    guint32 *box = group->mailbox + (gsize)self->collected * RESIDENT_SEGMENT_ROWS;
    if (!gmm_mailbox_collect(box, MIN(segment_rows, group->matrix.rows - first),
                             (float *)slot->part->plan.y + first)) {
      look_ahead(self);
      return self->registration.failure != cudaSuccess ? self->registration.failure
                                                       : cudaErrorNotReady;
    }
  }
  return cudaSuccess;
}

static void after_push(CudaPart *part) {
  gmm_reclaim(part->resident->frame, part->resident->written);
  part->resident->written = 0;
}

const CudaRunner gmm_cuda_resident = {sizeof(Use), FALSE, prepare, clear,
                                      reload,      start, poll,    after_push};
