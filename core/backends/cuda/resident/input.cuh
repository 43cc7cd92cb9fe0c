/* The block that carries frames from the host to its group's device input. Its first warp watches
 * the doorbell, and the others each fetch a piece as soon as the host has written it. */
#pragma once

#include "core/backends/cuda/resident/common.cuh"

struct Call {
  ResidentRequest request;
  guint32 ready;
  const char *address;
  bool whole; /* the address is this request's */
  guint32 stop;
};

/* Three lanes read a word each. Lane 0 acquires what the host wrote before the call, and is the one
 * to pass it on. */
static __device__ inline Call read_doorbell(const ResidentGroup &group) {
  guint64 word = 0;
  if (lane() < 3)
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];"
                 : "=l"(word)
                 : "l"(reinterpret_cast<const guint64 *>(group.doorbell) + lane())
                 : "memory");
  guint64 call = __shfl_sync(WHOLE_WARP, word, 0);
  guint64 address = __shfl_sync(WHOLE_WARP, word, 1);
  return {request_in(call), upper_half(call),
          reinterpret_cast<const char *>(address & ((guint64{1} << RESIDENT_ADDRESS_BITS) - 1)),
          address >> RESIDENT_ADDRESS_BITS == request_in(call).number,
          __shfl_sync(WHOLE_WARP, static_cast<guint32>(word), 2)};
}

/* Four values of the frame, from index 4 · `quad` on, past every cache. */
static __device__ inline float4 fetch_quad(const char *frame, ResidentWire wire, unsigned quad) {
  if (wire == RESIDENT_WIRE_FLOAT32)
    return __ldcv(reinterpret_cast<const float4 *>(frame) + quad);
  if (wire == RESIDENT_WIRE_UINT16) {
    ushort4 pixels = __ldcv(reinterpret_cast<const ushort4 *>(frame) + quad);
    return make_float4(pixels.x, pixels.y, pixels.z, pixels.w);
  }
  uchar4 pixels = __ldcv(reinterpret_cast<const uchar4 *>(frame) + quad);
  return make_float4(pixels.x, pixels.y, pixels.z, pixels.w);
}

/* What lies past the frame's end meets the matrix's padding, and must be zero and not NaN. */
template <ResidentWire wire>
static __device__ inline void carry_piece(const ResidentGroup &group, const char *frame,
                                          unsigned piece) {
  constexpr unsigned QUADS = RESIDENT_PIECE_VALUES / 4 / WARP;
  unsigned columns = group.matrix.columns;
  unsigned first = piece * (RESIDENT_PIECE_VALUES / 4) + lane();
  float4 values[QUADS];
#pragma unroll
  for (unsigned i = 0; i < QUADS; i++) {
    unsigned quad = first + i * WARP;
    values[i] = 4 * quad < columns ? fetch_quad(frame, wire, quad) : float4{};
  }
#pragma unroll
  for (unsigned i = 0; i < QUADS; i++) {
    unsigned quad = first + i * WARP;
    float4 &four = values[i];
    four.y = 4 * quad + 1 < columns ? four.y : 0;
    four.z = 4 * quad + 2 < columns ? four.z : 0;
    four.w = 4 * quad + 3 < columns ? four.w : 0;
    __stcg(frame_of(group) + place_of_quad(quad, group.matrix.half), four);
  }
}

struct Relay {
  guint32 request;
  guint32 ready;
  const char *address;
  bool leaving;
  bool idle; /* this launch has had no request yet */
};

/* The count of pieces passes between warps without a barrier, so it must order the frame's loads.
 */
static __device__ inline unsigned address_of_ready(volatile Relay &relay) {
  return static_cast<unsigned>(__cvta_generic_to_shared(const_cast<guint32 *>(&relay.ready)));
}

static __device__ inline void release_ready(volatile Relay &relay, guint32 ready) {
  asm volatile("st.release.cta.shared.u32 [%0], %1;" ::"r"(address_of_ready(relay)), "r"(ready)
               : "memory");
}

static __device__ inline guint32 acquire_ready(volatile Relay &relay) {
  guint32 ready;
  asm volatile("ld.acquire.cta.shared.u32 %0, [%1];"
               : "=r"(ready)
               : "r"(address_of_ready(relay))
               : "memory");
  return ready;
}

static __device__ inline void carry_pieces(const ResidentGroup &group, volatile Relay &relay,
                                           unsigned pieces) {
  ResidentRequest request = request_in(relay.request);
  for (unsigned piece = warp() - 1; piece < pieces; piece += RESIDENT_WARPS - 1) {
    while (!__all_sync(WHOLE_WARP, acquire_ready(relay) > piece)) {
      if (__any_sync(WHOLE_WARP, relay.leaving))
        return;
    }
    if (request.wire == RESIDENT_WIRE_FLOAT32)
      carry_piece<RESIDENT_WIRE_FLOAT32>(group, relay.address, piece);
    else if (request.wire == RESIDENT_WIRE_UINT16)
      carry_piece<RESIDENT_WIRE_UINT16>(group, relay.address, piece);
    else
      carry_piece<RESIDENT_WIRE_UINT8>(group, relay.address, piece);
    __syncwarp();
    if (lane() == 0)
      asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(flag_of(group, piece)),
                   "r"(guint32{request.number})
                   : "memory");
  }
}

static __device__ inline bool is_past(guint64 deadline) {
  return __any_sync(WHOLE_WARP, now_ns() > deadline);
}

/* A launch that has served nothing takes a waiting frame even if asked to stop, so that frames get
 * through however short the launches are. */
static __device__ inline void await_request(const ResidentLaunch &launch,
                                            const ResidentGroup &group, volatile Relay &relay,
                                            ResidentRequest served, guint64 deadline) {
  Call call;
  bool called;
  bool leaving;
  do {
    leaving = is_past(deadline);
    call = read_doorbell(group);
    called = call.whole && call.request.number != served.number;
    leaving = (leaving || is_told_to_stop(launch, call.stop)) && !(called && relay.idle);
  } while (!called && !leaving);
  __syncwarp();
  if (lane() != 0)
    return;
  /* Only a new matrix is read on the strength of the command alone, and is worth a fence. */
  if (call.request.reloaded)
    __threadfence();
  if (!leaving)
    command_of(group) = call.request.bits;
  relay.request = call.request.bits;
  relay.ready = call.ready;
  relay.address = call.address;
  relay.leaving = leaving;
  relay.idle = false;
}

/* Gives up at the deadline: the host may have been stopped in the middle of a frame. */
static __device__ inline void follow_host(const ResidentGroup &group, volatile Relay &relay,
                                          unsigned pieces, guint64 deadline) {
  for (guint32 ready = relay.ready; ready < pieces;) {
    ready = read_doorbell(group).ready;
    bool late = ready < pieces && is_past(deadline);
    if (lane() == 0) {
      release_ready(relay, ready);
      relay.leaving = late;
    }
    if (late)
      return;
  }
}

static __device__ inline void run_input_block(const ResidentLaunch &launch,
                                              const ResidentGroup &group, ResidentRequest served) {
  __shared__ volatile Relay relay;
  guint64 deadline = now_ns() + launch.lifetime;
  unsigned pieces = resident_pieces(group.matrix.columns);
  if (threadIdx.x == 0)
    relay.idle = true;
  __syncthreads();
  for (;;) {
    if (warp() == 0)
      await_request(launch, group, relay, served, deadline);
    if (__syncthreads_or(threadIdx.x == 0 && relay.leaving))
      break;
    ResidentRequest request = request_in(relay.request);
    if (warp() == 0)
      follow_host(group, relay, pieces, deadline);
    else
      carry_pieces(group, relay, pieces);
    if (__syncthreads_or(threadIdx.x == 0 && relay.leaving))
      break;
    served = request;
  }
  /* A request that was given up is taken back here, and the next launch starts it again. No worker
   * has posted any of it, since each needs every piece. */
  if (threadIdx.x == 0) {
    command_of(group) = guint64{launch.id} << 32 | served.bits;
    group.doorbell->served = served.bits;
  }
}
