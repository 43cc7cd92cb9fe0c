/* What the host and the resident kernel agree on.
 *
 * Each resident part has a block group: a run of the kernel's blocks. The first is the input block,
 * which watches the doorbell in pinned memory and carries the frame to the device, piece by piece,
 * while the host is still writing it. The others are workers. Each takes segments of rows, holds as
 * much of them on the chip as fits while it waits, and posts their results to the mailbox.
 * The products of a fused chain share one group, which speaks the protocol in fused/. */
#pragma once

#include "core/backends/cuda/kernels/rows.h"
#include "core/backends/cuda/resident/fused/protocol.h"

#include <cuda_runtime_api.h>

#define RESIDENT_MAX_GROUPS 32
#define RESIDENT_WARPS 16
#define RESIDENT_TILE_BYTES 2048 /* of one row: what a warp multiplies in one step */
#define RESIDENT_SEGMENT_ROWS 32 /* at most; each segment has this many words of the mailbox */
#define RESIDENT_WHOLE_SHARE 128
#define RESIDENT_PIECE_VALUES 512
#define RESIDENT_FLAG_WORDS 32 /* from one flag to the next: each has a cache line */
#define RESIDENT_ADDRESS_BITS 56
#define RESIDENT_STOP_ALL G_MAXUINT32

typedef enum { RESIDENT_WIRE_FLOAT32, RESIDENT_WIRE_UINT16, RESIDENT_WIRE_UINT8 } ResidentWire;

/* One frame or slice to multiply. */
typedef union {
  struct {
    guint32 number : 8; /* only ever compared for equality, so it may wrap */
    guint32 slot : 1;
    guint32 reloaded : 1; /* what the chip holds of this slot is out of date */
    guint32 wire : 2;
    guint32 slice : 10;
    guint32 segment_rows : 6; /* the host's choice, so that it holds across a restart */
  };
  guint32 bits;
} ResidentRequest;

/* In pinned memory. The device reads the first three words in one trip over the bus, but each is an
 * access of its own, in no order with the others. So the address bears its request's number. */
typedef struct {
  guint64 call;    /* the request, and in the upper half how many pieces are ready */
  guint64 address; /* of the frame, and from RESIDENT_ADDRESS_BITS up the request's number */
  guint64 stop;    /* the id of a launch that is asked to end, or RESIDENT_STOP_ALL */
  guint64 fused[FUSED_WORDS];
  /* Written by the device as it leaves: the last request that it has carried out. */
  guint32 served, fused_served;
} ResidentDoorbell;

/* In device memory, followed by a flag for each piece, and then by the pieces as floats. */
typedef struct __attribute__((aligned(RESIDENT_FLAG_WORDS * sizeof(guint32)))) {
  guint64 command; /* the request, and in the upper half the launch that has ended, if any */
  guint64 opening; /* the request served before, and in the upper half the launch that has begun */
  FusedPlan plan;  /* a copy, for that launch */
} ResidentInput;

typedef struct {
  ResidentDoorbell *doorbell;
  guint32 *mailbox;
  ResidentInput *input;
  CudaRows matrix;     /* in slot 0 */
  char *other_slot;    /* the data in slot 1 */
  FusedPlan *fused;    /* NULL unless the group serves a fused chain */
  guint8 segment_rows; /* that the host will ask for */
  guint8 cached_share; /* of the tiles that are not on the chip, in 128ths, to keep in L2 */
  guint16 first_block, workers;
} ResidentGroup;

typedef struct {
  guint32 id;       /* counts launches, from 1 */
  guint32 lifetime; /* in ns, after which the kernel ends unasked */
  guint32 depth;    /* tiles that each warp holds in shared memory */
  guint32 n_groups;
  ResidentGroup groups[RESIDENT_MAX_GROUPS];
} ResidentLaunch;

#ifdef __CUDACC__
#define RESIDENT_SHARED static inline __host__ __device__
#else
#define RESIDENT_SHARED static inline
#endif

RESIDENT_SHARED guint32 resident_pieces(guint32 columns) {
  return (columns + RESIDENT_PIECE_VALUES - 1) / RESIDENT_PIECE_VALUES;
}

RESIDENT_SHARED guint32 resident_tiles_in_row(const CudaRows *matrix) {
  guint32 tile_values = RESIDENT_TILE_BYTES / (matrix->half ? 2 : 4);
  return (matrix->columns + tile_values - 1) / tile_values;
}

G_BEGIN_DECLS

/* Loads both forms of the kernel on the current device, and finds the `depth` that the device
 * allows. */
cudaError_t gmm_cuda_set_up_resident(int device, guint32 *depth);
cudaError_t gmm_cuda_launch_resident(const ResidentLaunch *launch, cudaStream_t stream);

G_END_DECLS
