#include "core/backends/cpu/cpu.h"

#include "core/backends/cpu/part.h"
#include "core/error.h"

#include <sys/mman.h>

#define OPENBLAS_BUFFER_BYTES ((gsize)129 << 20)

static int count_devices(GError **error) {
  return 1;
}

static GmmPart *open_part(int device, const GmmPartSpec *spec, GError **error) {
  CpuPart *part = g_new0(CpuPart, 1);
  part->spec = *spec;
  return &part->base;
}

/* The matrix is multiplied where it lies, so `memory_limit` has nothing to limit. */
static gboolean load(GmmPart *base, guint slot, const GmmBlock *block, GError **error) {
  CpuPart *part = (CpuPart *)base;
  gmm_array_ref(block->owner);
  g_clear_pointer(&part->slots[slot].owner, gmm_array_unref);
  part->slots[slot] = *block;
  return TRUE;
}

/* OpenBLAS maps a work buffer on first use, and spins for ever if it cannot. */
static gboolean check_room_for_openblas(GError **error) {
  void *trial =
      mmap(NULL, OPENBLAS_BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (trial == MAP_FAILED)
    return gmm_fail(error, GMM_ERROR_MEMORY,
                    "cannot allocate the 128 MiB of host memory that OpenBLAS works in");
  munmap(trial, OPENBLAS_BUFFER_BYTES);
  return TRUE;
}

static gboolean prepare(GmmPart *base, const GmmPlan *plan, GError **error) {
  CpuPart *part = (CpuPart *)base;
  gboolean many = plan->job_vectors > 1;
  if (part->spec.operation == GMM_PRODUCT)
    part->runner = many ? &gmm_cpu_gemm : &gmm_cpu_gemv;
  else
    part->runner = many ? &gmm_cpu_trsm : &gmm_cpu_trsv;
  part->plan = *plan;
  base->runner = part->runner->name;
  return check_room_for_openblas(error);
}

static gboolean start(GmmPart *base, guint slot, const GmmJob *job, GError **error) {
  const CpuPart *part = (CpuPart *)base;
  const GmmPlan *plan = &part->plan;
  GmmType type = part->spec.type;
  GmmBlock frames =
      gmm_block_dense(type, (void *)job->x[0].frame, plan->vector_length, job->vectors, TRUE);
  GmmBlock x = gmm_block_rows(&frames, plan->first_column, part->spec.columns);
  GmmBlock results = {type, plan->y, part->spec.rows, plan->vectors, TRUE, plan->y_stride, NULL};
  GmmBlock y = gmm_block_columns(&results, job->first, job->vectors);
  part->runner->run(part, &part->slots[slot], &x, &y);
  return TRUE;
}

static void close_part(GmmPart *base) {
  CpuPart *part = (CpuPart *)base;
  for (guint slot = 0; slot < GMM_SLOTS; slot++)
    g_clear_pointer(&part->slots[slot].owner, gmm_array_unref);
  g_free(part);
}

const GmmBackend gmm_cpu_backend = {
    .name = "cpu",
    .version = GMM_VERSION,
    .count_devices = count_devices,
    .open = open_part,
    .load = load,
    .prepare = prepare,
    .start = start,
    .close = close_part,
};
