/* MAT v7.3, which is HDF5, through matio. */
#include "core/formats/mat.h"

/* HDF5 inflates a chunk again for every slab that touches it, so slabs are large. */
#define SLAB_BYTES ((gsize)16 << 20)
#define SLABS 16

/* matio has one log for the process, and not every build of HDF5 is thread-safe. */
static GMutex matio_lock;
static char *first_complaint;

typedef struct {
  mat_t *file;
  matvar_t *variable;
} Mat73;

static _Thread_local gboolean holds_lock;

/* HDF5 reports a stack of errors, over several lines each. */
static void note_complaint(int level, char *message) {
  if (!holds_lock || first_complaint)
    return;
  const char *minor = strstr(message, "minor: ");
  const char *cause = minor ? minor + strlen("minor: ") : message;
  first_complaint = gmm_excerpt(cause, strlen(cause));
}

static void enter_matio(void) {
  g_mutex_lock(&matio_lock);
  holds_lock = TRUE;
  /* Every time: this also keeps HDF5 from printing, which is a setting of each thread. */
  Mat_LogInitFunc("gpumatmul", note_complaint);
}

static void leave_matio(void) {
  g_clear_pointer(&first_complaint, g_free);
  holds_lock = FALSE;
  g_mutex_unlock(&matio_lock);
}

/* matio may report success after complaining. */
static gboolean check_matio(gboolean succeeded, GError **error) {
  if (succeeded && !first_complaint)
    return TRUE;
  g_autofree char *cause =
      g_strdup_printf("matio says \"%s\"", first_complaint ? first_complaint : "failed");
  return gmm_mat_fail_damaged(cause, error);
}

static void free_mat73(gpointer state) {
  Mat73 *mat = state;
  enter_matio();
  g_clear_pointer(&mat->variable, Mat_VarFree);
  g_clear_pointer(&mat->file, Mat_Close);
  leave_matio();
  g_free(mat);
}

static GmmShape shape_of(const matvar_t *variable) {
  GmmShape shape = {0};
  for (int i = 0; variable->dims && i < MIN(variable->rank, GMM_MAX_AXES); i++)
    shape.axes[shape.rank++] = variable->dims[i];
  return shape;
}

static gboolean list_variables(mat_t *file, GArray *entries, GError **error) {
  for (matvar_t *variable; (variable = Mat_VarReadNextInfo(file));) {
    GmmEntry entry = {g_strdup(variable->name ? variable->name : ""), shape_of(variable),
                      gmm_mat_refusal(variable->class_type, variable->rank), 0};
    Mat_VarFree(variable);
    if (!gmm_entries_add(entries, &entry, error))
      return FALSE;
    if (entry.refusal) /* matio does not understand every object, and need not */
      g_clear_pointer(&first_complaint, g_free);
  }
  return check_matio(TRUE, error);
}

/* Reads indices of the last axis, which is the outermost in the file. */
static gboolean read_slab(const Mat73 *mat, gsize first, gsize count, mat_complex_split_t planes,
                          GError **error) {
  matvar_t *variable = mat->variable;
  int start[GMM_MAX_AXES] = {0};
  int stride[GMM_MAX_AXES];
  int edge[GMM_MAX_AXES];
  for (int i = 0; i < variable->rank; i++) {
    stride[i] = 1;
    edge[i] = (int)variable->dims[i];
  }
  start[variable->rank - 1] = (int)first;
  edge[variable->rank - 1] = (int)count;
  enter_matio();
  int status = Mat_VarReadData(mat->file, variable, variable->isComplex ? &planes : planes.Re,
                               start, stride, edge);
  gboolean read = check_matio(status == 0, error);
  leave_matio();
  return read;
}

static gboolean fill_dense(gpointer state, GmmFill *fill, GError **error) {
  const Mat73 *mat = state;
  gboolean is_complex = mat->variable->isComplex != 0;
  GmmType type = GMM_FLOAT64;
  gmm_mat_class_type(mat->variable->class_type, FALSE, &type);
  gsize length = mat->variable->dims[mat->variable->rank - 1];
  gsize stride = gmm_shape_count(&fill->array->shape) / length;
  gsize step = CLAMP(MAX(SLAB_BYTES / gmm_type_size(type) / stride, length / SLABS), 1, length);
  GmmShape slab = {2, {is_complex ? 2 : 1, step * stride}};
  g_autoptr(GmmArray) staging = gmm_array_new(type, &slab, error);
  if (!staging)
    return FALSE;
  mat_complex_split_t planes = {staging->data,
                                (char *)staging->data + step * stride * gmm_type_size(type)};
  for (gsize first = 0; first < length; first += step) {
    gsize run = MIN(step, length - first);
    if (!read_slab(mat, first, run, planes, error))
      return FALSE;
    fill->part = is_complex ? GMM_PART_REAL : GMM_PART_WHOLE;
    gmm_fill_put(fill, first * stride, run * stride, type, planes.Re, FALSE);
    fill->part = GMM_PART_IMAGINARY;
    if (is_complex)
      gmm_fill_put(fill, first * stride, run * stride, type, planes.Im, FALSE);
  }
  return TRUE;
}

static gboolean fill_sparse(gpointer state, GmmFill *fill, GError **error) {
  const Mat73 *mat = state;
  matvar_t *variable = mat->variable;
  enter_matio();
  gboolean read = check_matio(Mat_VarReadDataAll(mat->file, variable) == 0, error);
  leave_matio();
  if (!read)
    return FALSE;
  const mat_sparse_t *sparse = variable->data;
  GmmType type;
  if (!sparse || !sparse->jc || !gmm_mat_stored_type(variable->data_type, &type))
    return gmm_mat_fail_damaged("a sparse array has no valid index", error);
  GmmSparseIndex index = {sparse->ir, sparse->jc, sparse->ir ? sparse->nir : 0, sparse->njc};
  gsize count = sparse->data ? sparse->ndata : 0;
  if (!variable->isComplex || !sparse->data)
    return gmm_mat_add_sparse(fill, &index, GMM_PART_REAL, type, sparse->data, count, error);
  const mat_complex_split_t *planes = sparse->data;
  return gmm_mat_add_sparse(fill, &index, GMM_PART_REAL, type, planes->Re, count, error) &&
         gmm_mat_add_sparse(fill, &index, GMM_PART_IMAGINARY, type, planes->Im, count, error);
}

static gboolean describe(const matvar_t *variable, GmmContent *content, GError **error) {
  gboolean sparse = variable->class_type == MAT_C_SPARSE;
  content->shape = shape_of(variable);
  content->from_matlab = TRUE;
  content->column_major = !sparse;
  content->fill = sparse ? fill_sparse : fill_dense;
  if (!gmm_mat_class_type(variable->isLogical ? MAT_C_UINT8 : variable->class_type,
                          variable->isComplex != 0, &content->type) ||
      content->shape.rank == 0 || (sparse && content->shape.rank != 2))
    return gmm_mat_fail_damaged("a variable has no valid header", error);
  for (guint i = 0; i < content->shape.rank; i++) {
    if (content->shape.axes[i] > G_MAXINT)
      return gmm_fail(error, GMM_ERROR_READ, "has an axis longer than the limit of %d", G_MAXINT);
  }
  return TRUE;
}

static gboolean open_variable(const GmmInput *input, const char *name, GmmContent *content,
                              GError **error) {
  Mat73 *mat = content->state;
  g_autoptr(GArray) entries = gmm_entries_new();
  mat->file = Mat_Open(input->path, MAT_ACC_RDONLY);
  if (!check_matio(mat->file != NULL, error) || !list_variables(mat->file, entries, error))
    return FALSE;
  const GmmEntry *entry = gmm_entries_choose(entries, name, content, error);
  if (!entry)
    return FALSE;
  mat->variable = Mat_VarReadInfo(mat->file, entry->name);
  if (!mat->variable)
    return check_matio(FALSE, error);
  return describe(mat->variable, content, error);
}

static gboolean open_mat73(const GmmInput *input, const char *name, GmmContent *content,
                           GError **error) {
  if (input->is_scratch) /* HDF5 resolves the path, which a file in memory does not have */
    return gmm_fail(error, GMM_ERROR_READ, "is MAT v7.3 inside gzip; unpack it with gunzip");
  content->state = g_new0(Mat73, 1);
  content->free_state = free_mat73;
  enter_matio();
  gboolean opened = open_variable(input, name, content, error);
  leave_matio();
  return opened;
}

static gboolean recognise(const GmmHead *head) {
  gboolean swapped;
  return gmm_mat_version(head, &swapped) == MAT_FT_MAT73;
}

const GmmFormat gmm_format_mat73 = {recognise, open_mat73, NULL, NULL};
