#include "tools/run/files.h"

#include "tools/run/error.h"
#include "tools/run/properties.h"

#include <sys/stat.h>

char *gmm_element_path(GstElement *element, GParamSpec *spec) {
  g_autofree char *path = NULL;
  if (gmm_property_is_path(gst_element_get_factory(element), spec) &&
      (spec->flags & G_PARAM_READABLE))
    g_object_get(element, spec->name, &path, NULL);
  return path && *path && !gmm_is_uri(path) ? g_steal_pointer(&path) : NULL;
}

static char *location_of(GstElement *element) {
  return gmm_element_path(element,
                          g_object_class_find_property(G_OBJECT_GET_CLASS(element), "location"));
}

char *gmm_element_output(GstElement *element) {
  gboolean writes = GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SINK) ||
                    gmm_element_is(element, "matrixprint");
  return writes ? location_of(element) : NULL;
}

static gboolean is_same_file(const char *path, const struct stat *file) {
  struct stat own;
  return stat(path, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

static gboolean reads(GstElement *element, const struct stat *file) {
  g_autofree char *output = gmm_element_output(element);
  guint count = 0;
  g_autofree GParamSpec **specs =
      g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  for (guint i = 0; i < count && !output; i++) {
    g_autofree char *path = gmm_element_path(element, specs[i]);
    char *name = path && g_str_has_suffix(path, "]") ? strrchr(path, '[') : NULL;
    if (name && !g_file_test(path, G_FILE_TEST_EXISTS))
      *name = '\0';
    if (path && is_same_file(path, file))
      return TRUE;
  }
  return FALSE;
}

gboolean gmm_graph_check_inputs_survive(const GmmGraph *graph, GError **error) {
  for (guint i = 0; i < graph->elements->len; i++) {
    GstElement *sink = graph->elements->pdata[i];
    g_autofree char *path = gmm_element_is(sink, "filesink") ? location_of(sink) : NULL;
    struct stat file;
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
      continue;
    gboolean is_input = is_same_file(graph->description->path, &file);
    for (guint j = 0; j < graph->elements->len && !is_input; j++)
      is_input = reads(graph->elements->pdata[j], &file);
    if (is_input) {
      g_autofree char *place = gmm_graph_place(graph, sink);
      return gmm_run_fail(error, "%s: %s is also an input, and would be emptied; name another file",
                          place, path);
    }
  }
  return TRUE;
}

static gboolean uses_descriptor(GstElement *element, int descriptor) {
  if (gmm_element_is(element, descriptor ? "fdsink" : "fdsrc")) {
    int own = -1;
    g_object_get(element, "fd", &own, NULL);
    return own == descriptor;
  }
  g_autofree char *location = location_of(element);
  if (!location)
    return descriptor && gmm_element_is(element, "matrixprint");
  return g_regex_match_simple(descriptor ? "^/(dev/stdout|(dev|proc/self)/fd/1)$"
                                         : "^/(dev/stdin|(dev|proc/self)/fd/0)$",
                              location, G_REGEX_RAW, 0);
}

gboolean gmm_graph_uses_descriptor(const GmmGraph *graph, int descriptor) {
  for (guint i = 0; i < graph->elements->len; i++)
    if (uses_descriptor(graph->elements->pdata[i], descriptor))
      return TRUE;
  return FALSE;
}
