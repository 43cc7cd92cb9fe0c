#include "tools/run/graph.h"

#include "tools/run/error.h"

static const GmmItem *item_at(const GmmGraph *graph, guint index) {
  return graph->description->items->pdata[index];
}

static gboolean makes_element(const GmmItem *item) {
  return item->kind == GMM_ITEM_ELEMENT || item->kind == GMM_ITEM_URI || item->kind == GMM_ITEM_BIN;
}

gboolean gmm_element_is(GstElement *element, const char *factory) {
  GstElementFactory *own = gst_element_get_factory(element);
  return own && g_str_equal(GST_OBJECT_NAME(own), factory);
}

gboolean gmm_element_is_bracket(GstElement *element) {
  return gmm_element_is(element, "bin") || gmm_element_is(element, "pipeline");
}

/* The parser would leave the second out, without a word. */
static gboolean check_names_differ(const GmmGraph *graph, GError **error) {
  g_autoptr(GHashTable) lines = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < graph->description->items->len; i++) {
    const GmmItem *item = item_at(graph, i);
    if (item->kind != GMM_ITEM_PROPERTY || !g_str_equal(item->name, "name"))
      continue;
    char *name = item->value->bytes->str;
    int first = GPOINTER_TO_INT(g_hash_table_lookup(lines, name));
    if (first) {
      (void)gmm_run_fail(error, "the name \"%s\" is already taken, on line %d", name, first);
      return gmm_description_blame(graph->description, item->line, error);
    }
    g_hash_table_insert(lines, name, GINT_TO_POINTER(item->line));
  }
  return TRUE;
}

static guint count_outermost(const GmmGraph *graph) {
  guint count = 0, depth = 0;
  for (guint i = 0; i < graph->description->items->len; i++) {
    const GmmItem *item = item_at(graph, i);
    count += depth == 0 && makes_element(item);
    depth += (item->kind == GMM_ITEM_BIN) - (item->kind == GMM_ITEM_BIN_END);
  }
  return count;
}

/* The parser adds elements to their bins in the file's order, and a bin lists its newest child
 * first. `made` gets the element of each item that has one, up to the first that is missing. */
static const GmmItem *match_elements(GmmGraph *graph, GList *next, GstElement **made) {
  g_autoptr(GQueue) outer = g_queue_new();
  for (guint i = 0; i < graph->description->items->len; i++) {
    const GmmItem *item = item_at(graph, i);
    if (item->kind == GMM_ITEM_BIN_END)
      next = g_queue_pop_head(outer);
    if (!makes_element(item))
      continue;
    if (!next || (item->kind != GMM_ITEM_URI && !gmm_element_is(next->data, item->name)))
      return item;
    made[i] = next->data;
    g_ptr_array_add(graph->elements, made[i]);
    g_hash_table_insert(graph->lines, made[i], GINT_TO_POINTER(item->line));
    next = next->prev;
    if (item->kind == GMM_ITEM_BIN) {
      g_queue_push_head(outer, next);
      next = g_list_last(GST_BIN_CHILDREN(made[i]));
    }
  }
  return NULL;
}

static gboolean resolve_references(const GmmGraph *graph, GstElement **made, GError **error) {
  for (guint i = 0; i < graph->description->items->len; i++) {
    const GmmItem *item = item_at(graph, i);
    if (item->kind != GMM_ITEM_REFERENCE)
      continue;
    g_autofree char *name = g_strndup(item->name, strcspn(item->name, "."));
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(graph->pipeline), name);
    if (!element) {
      (void)gmm_run_fail(error, "no element is named \"%s\"; give one name=%s", name, name);
      return gmm_description_blame(graph->description, item->line, error);
    }
    made[i] = element;
  }
  return TRUE;
}

/* The element nearest to a link, before it (step -1) or after it (step 1). */
static GstElement *link_end(const GmmGraph *graph, GstElement **made, guint link, int step) {
  for (guint i = link; i < graph->description->items->len; i += step)
    if (made[i] && item_at(graph, i)->kind != GMM_ITEM_BIN)
      return made[i];
  return NULL;
}

/* The parser's message is all that tells which link failed. */
static int line_of_failed_link(const GmmGraph *graph, GstElement **made, const char *message) {
  for (guint i = 0; i < graph->description->items->len; i++) {
    if (item_at(graph, i)->kind != GMM_ITEM_LINK)
      continue;
    GstElement *from = link_end(graph, made, i, -1), *to = link_end(graph, made, i, 1);
    if (!from || !to)
      continue;
    g_autofree char *start =
        g_strdup_printf("could not link %s to %s", GST_OBJECT_NAME(from), GST_OBJECT_NAME(to));
    if (g_str_has_prefix(message, start) && strchr(" ,", message[strlen(start)]))
      return item_at(graph, i)->line;
  }
  return 0;
}

/* For what could not be checked beforehand: presets, children and elements as values. */
static int line_of_failed_property(const GmmGraph *graph, const char *message) {
  for (guint i = 0; i < graph->description->items->len; i++) {
    const GmmItem *item = item_at(graph, i);
    g_autofree char *quoted = g_strdup_printf("property \"%s\"", item->name);
    if (item->kind == GMM_ITEM_PROPERTY &&
        (strstr(message, quoted) || (*item->name == '@' && strstr(message, "reset"))))
      return item->line;
  }
  return 0;
}

/* A sink without input would keep the pipeline waiting for ever. */
static gboolean check_all_fed(const GmmGraph *graph, GstElement **made, GError **error) {
  g_autoptr(GHashTable) fed = g_hash_table_new(NULL, NULL);
  guint count = graph->description->items->len;
  for (guint i = 0; i < count; i++)
    if (item_at(graph, i)->kind == GMM_ITEM_LINK)
      g_hash_table_add(fed, link_end(graph, made, i, 1));
  for (guint i = 0; i < count; i++) {
    const GmmItem *item = item_at(graph, i);
    if (item->kind == GMM_ITEM_ELEMENT && made[i] && made[i]->numsinkpads > 0 &&
        !g_hash_table_contains(fed, made[i])) {
      (void)gmm_run_fail(error, "nothing is linked to the input of %s; is a ! missing?",
                         item->name);
      return gmm_description_blame(graph->description, item->line, error);
    }
  }
  return TRUE;
}

static gboolean build(GmmGraph *graph, GStrv words, GError **error) {
  g_autoptr(GError) fault = NULL;
  GstElement *top = gst_parse_launchv((const char **)words, &fault);
  gboolean alone = count_outermost(graph) == 1;
  if (GST_IS_PIPELINE(top)) {
    graph->pipeline = gst_object_ref_sink(top);
  } else {
    graph->pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
    if (top)
      gst_bin_add(GST_BIN(graph->pipeline), top);
  }
  /* Errors that come as it stops must still be there to read. */
  gst_pipeline_set_auto_flush_bus(GST_PIPELINE(graph->pipeline), FALSE);

  g_autofree GstElement **made = g_new0(GstElement *, graph->description->items->len);
  GList only = {.data = top};
  GList *first = alone && top ? &only : g_list_last(GST_BIN_CHILDREN(graph->pipeline));
  const GmmItem *missing = match_elements(graph, first, made);
  int line = fault ? line_of_failed_property(graph, fault->message) : 0;
  if (!line && missing)
    line = missing->line;
  if (!line && !resolve_references(graph, made, error))
    return FALSE;
  if (!fault && !missing)
    return check_all_fed(graph, made, error);
  if (!line && fault)
    line = line_of_failed_link(graph, made, fault->message);
  (void)gmm_run_fail(error, "%s", fault ? fault->message : "this element's name is already taken");
  return gmm_description_blame(graph->description, line, error);
}

GmmGraph *gmm_graph_new(const GmmDescription *description, GStrv words, GError **error) {
  g_autoptr(GmmGraph) graph = g_new0(GmmGraph, 1);
  *graph = (GmmGraph){description, NULL, g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
  if (!check_names_differ(graph, error) || !build(graph, words, error))
    return NULL;
  return g_steal_pointer(&graph);
}

void gmm_graph_free(GmmGraph *graph) {
  if (graph->pipeline) {
    g_autoptr(GstBus) bus = gst_element_get_bus(graph->pipeline);
    gst_bus_set_flushing(bus, TRUE);
    gst_object_unref(graph->pipeline);
  }
  g_ptr_array_unref(graph->elements);
  g_hash_table_unref(graph->lines);
  g_free(graph);
}

char *gmm_graph_place(const GmmGraph *graph, gpointer object) {
  const char *path = graph->description->path;
  for (GstObject *named = object; named; named = GST_OBJECT_PARENT(named)) {
    int line = GPOINTER_TO_INT(g_hash_table_lookup(graph->lines, named));
    if (line)
      return g_strdup_printf("%s:%d: %s", path, line, GST_OBJECT_NAME(named));
  }
  return object ? g_strdup_printf("%s: %s", path, GST_OBJECT_NAME(object)) : g_strdup(path);
}

static gboolean uses_descriptor(GstElement *element, int descriptor) {
  if (gmm_element_is(element, descriptor ? "fdsink" : "fdsrc")) {
    int own = -1;
    g_object_get(element, "fd", &own, NULL);
    return own == descriptor;
  }
  if (!G_IS_PARAM_SPEC_STRING(
          g_object_class_find_property(G_OBJECT_GET_CLASS(element), "location")))
    return FALSE;
  g_autofree char *location = NULL;
  g_object_get(element, "location", &location, NULL);
  if (!location || !*location)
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
