/* What gpumatmul and gputrisolve have in common: all but a few properties. */
#pragma once

#include "elements/matrix/matrixinstance.h"
#include "elements/stage/stageelement.h"

#define GMM_MATRIX_STATS                                                                           \
  "backend, devices, runner (how it computes), dropped (frames that lost a slice), "               \
  "streamed-bytes (of a matrix that does not fit), rounding-error (relative, of a half matrix), "  \
  "fused (elements in its chain), recomputed (frames on which the chain could not run ahead to "   \
  "it), from-pixels (frames that the GPU has calibrated for it, or turned into slopes)"

#define GMM_TYPE_MATRIX_ELEMENT (gmm_matrix_element_get_type())

typedef struct {
  GmmStageElementClass parent;
} GmmMatrixElementClass;

GType gmm_matrix_element_get_type(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmMatrixElement, gst_object_unref)

/* Installs the shared properties on the base class. */
void gmm_matrix_class_add_properties(GmmMatrixElementClass *klass);

/* The spec of `precision`, whose values differ between the elements. */
GParamSpec *gmm_matrix_element_precision_spec(const char *type_name, gboolean with_half);
