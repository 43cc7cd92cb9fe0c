/* The files and standard streams that a pipeline reads and writes. */
#pragma once

#include "tools/run/graph.h"

/* The path in a property, or NULL if it is empty, a URI, or no property for a path. */
char *gmm_element_path(GstElement *element, GParamSpec *spec);

/* The path in `location`, if the element writes to it; or NULL. */
char *gmm_element_output(GstElement *element);

/* filesink empties its file as it starts, before anything has been read. */
gboolean gmm_graph_check_inputs_survive(const GmmGraph *graph, GError **error);

/* Whether the pipeline reads standard input (0) or writes to standard output (1). */
gboolean gmm_graph_uses_descriptor(const GmmGraph *graph, int descriptor);
