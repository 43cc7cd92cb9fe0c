#include "tools/programs/bench/report.h"

#include "core/base/error.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define NAME_WIDTH 44
#define JSON_END "\n]}\n"

struct GmmReport {
  FILE *table, *json;
  gboolean json_rewinds;
  int write_errno;
  GmmSection section;
  guint rows, bad_rows, targets, met_targets;
};

static const struct {
  const char *key;   /* in JSON */
  const char *label; /* in the table; NULL keeps it out */
  const char *format;
  double unit;
} figures[GMM_N_FIGURES] = {
    [GMM_FIGURE_P50] = {"p50_us", "p50", "%.1f", 1},
    [GMM_FIGURE_P99] = {"p99_us", "p99", "%.1f", 1},
    [GMM_FIGURE_P999] = {"p999_us", "p99.9", "%.1f", 1},
    [GMM_FIGURE_MAX] = {"max_us", "max", "%.1f", 1},
    [GMM_FIGURE_ERROR] = {"error", "error", "%.1e", 1},
    [GMM_FIGURE_TOLERANCE] = {"tolerance", NULL, "%.0e", 1},
    [GMM_FIGURE_SAMPLES] = {"samples", NULL, "%.0f", 1},
    [GMM_FIGURE_RESIDUAL] = {"residual", "residual", "%.1e", 1},
    [GMM_FIGURE_THREADS] = {"threads", "threads", "%.0f", 1},
    [GMM_FIGURE_STREAMED_BYTES] = {"streamed_bytes", "streamed MB", "%.1f", 1e6},
    [GMM_FIGURE_HOST_BYTES] = {"host_bytes", "host MB", "%.1f", 1e6},
    [GMM_FIGURE_SWAPS] = {"swaps", "swaps", "%.0f", 1},
    [GMM_FIGURE_MISSES] = {"misses", "misses", "%.0f", 1},
    [GMM_FIGURE_RECOMPUTED] = {"recomputed", "recomputed", "%.0f", 1},
    [GMM_FIGURE_FROM_PIXELS] = {"from_pixels", "from pixels", "%.0f", 1},
    [GMM_FIGURE_GROWTH] = {"growth", "growth", "%.3f", 1},
};

/* These have columns; the others follow by name. */
#define LAST_COLUMN GMM_FIGURE_ERROR

static const char *const status_names[] = {"ok", "skipped", "failed", "wrong"};

static void emit(GmmReport *report, FILE *file, const char *text) {
  if (file && (fputs(text, file) < 0 || fflush(file) != 0))
    report->write_errno = errno;
}

/* A file is whole after every row: its end is written, and then written over. */
static void emit_json(GmmReport *report, const char *text) {
  emit(report, report->json, text);
  if (!report->json_rewinds)
    return;
  emit(report, report->json, JSON_END);
  if (fseek(report->json, -(long)strlen(JSON_END), SEEK_CUR) != 0)
    report->write_errno = errno;
}

static void emit_line(GmmReport *report, char *line) {
  for (char *c = line; *c; c++)
    if (g_ascii_iscntrl(*c))
      *c = ' ';
  emit(report, report->table, g_strchomp(line));
  emit(report, report->table, "\n");
}

static void append_key(GString *json, const char *key) {
  g_string_append_printf(json, "%s\"%s\": ", g_str_has_suffix(json->str, "{") ? "" : ", ", key);
}

static void append_text(GString *json, const char *key, const char *text) {
  if (!text)
    return;
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  append_key(json, key);
  g_string_append_c(json, '"');
  for (const char *c = valid; *c; c++) {
    if (g_ascii_iscntrl(*c) || *c == '"' || *c == '\\')
      g_string_append_printf(json, "\\u%04x", *c);
    else
      g_string_append_c(json, *c);
  }
  g_string_append_c(json, '"');
}

static void append_number(GString *json, const char *key, double value) {
  if (isnan(value))
    return;
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  append_key(json, key);
  g_string_append(json,
                  isinf(value) ? "null" : g_ascii_formatd(digits, sizeof digits, "%.12g", value));
}

static void append_quantiles(GString *json, const GmmRow *row) {
  if (isnan(row->figures[GMM_FIGURE_SAMPLES]))
    return;
  append_key(json, "quantiles");
  for (guint i = 0; i < GMM_N_QUANTILES; i++) {
    g_string_append(json, i > 0 ? ", {" : "[{");
    append_number(json, "share", gmm_quantile_share(i));
    append_number(json, "us", row->quantiles[i]);
    g_string_append_c(json, '}');
  }
  g_string_append_c(json, ']');
}

static void write_json_row(GmmReport *report, const GmmRow *row) {
  const GmmSection *section = &report->section;
  g_autoptr(GString) json = g_string_new(report->rows > 0 ? ",\n{" : "\n{");
  append_text(json, "suite", section->suite);
  append_text(json, "backend", section->backend);
  if (section->size.outputs > 0) {
    append_number(json, "outputs", (double)section->size.outputs);
    append_number(json, "inputs", (double)section->size.inputs);
  }
  append_text(json, "name", row->name);
  append_text(json, "status", status_names[row->status]);
  append_text(json, "runner", row->runner);
  append_text(json, "note", row->note);
  for (guint i = 0; i < GMM_N_FIGURES; i++)
    append_number(json, figures[i].key, row->figures[i]);
  append_quantiles(json, row);
  g_string_append(json, ", \"targets\": [");
  for (guint i = 0; i < row->n_targets; i++) {
    const GmmTarget *target = &row->targets[i];
    g_string_append(json, i > 0 ? ", {" : "{");
    append_text(json, "figure", figures[target->figure].key);
    append_number(json, "limit", target->limit);
    append_text(json, "rule", target->rule);
    g_string_append_printf(json, ", \"met\": %s}", gmm_row_meets(row, target) ? "true" : "false");
  }
  g_string_append(json, "]}");
  emit_json(report, json->str);
}

static const char *show(char *text, GmmFigure figure, double value) {
  if (isnan(value))
    return "";
  return g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, figures[figure].format,
                         value / figures[figure].unit);
}

static void write_table_row(GmmReport *report, const GmmRow *row) {
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  g_autoptr(GString) line = g_string_new("");
  g_string_printf(line, "  %-*s", NAME_WIDTH, row->name);
  gboolean timed = !isnan(row->figures[GMM_FIGURE_P50]);
  for (guint i = 0; i < GMM_N_FIGURES; i++) {
    if (timed && i <= LAST_COLUMN)
      g_string_append_printf(line, " %9s", show(text, i, row->figures[i]));
    else if (figures[i].label && !isnan(row->figures[i]))
      g_string_append_printf(line, "  %s %s", figures[i].label, show(text, i, row->figures[i]));
  }
  if (row->runner)
    g_string_append_printf(line, "  runner %s", row->runner);
  if (row->status != GMM_ROW_OK)
    g_string_append_printf(line, "  %s: %s", status_names[row->status], row->note);
  else if (row->note)
    g_string_append_printf(line, "  (%s)", row->note);
  emit_line(report, line->str);

  for (guint i = 0; i < row->n_targets; i++) {
    const GmmTarget *target = &row->targets[i];
    g_string_printf(line, "      target %s: %s at most %s (%s)",
                    gmm_row_meets(row, target) ? "met" : "MISSED", figures[target->figure].label,
                    show(text, target->figure, target->limit), target->rule);
    emit_line(report, line->str);
  }
}

GmmReport *gmm_report_new(const char *json_path, const char *const facts[][2], GError **error) {
  gboolean only_json = g_strcmp0(json_path, "-") == 0;
  FILE *file = json_path && !only_json ? fopen(json_path, "we") : NULL;
  if (json_path && !only_json && !file) {
    gmm_set_error(error, GMM_ERROR_WRITE, "cannot write %s: %s", json_path, g_strerror(errno));
    return NULL;
  }
  GmmReport *report = g_new0(GmmReport, 1);
  report->table = only_json ? NULL : stdout;
  report->json = only_json ? stdout : file;
  report->json_rewinds = file && g_file_test(json_path, G_FILE_TEST_IS_REGULAR);

  g_autoptr(GString) json = g_string_new("{");
  for (gsize i = 0; facts[i][0]; i++) {
    const char *const *fact = facts[i];
    if (!fact[1])
      continue;
    append_text(json, fact[0], fact[1]);
    g_autofree char *line = g_strdup_printf("%-9s %s", fact[0], fact[1]);
    emit_line(report, line);
  }
  append_key(json, "rows");
  g_string_append_c(json, '[');
  emit_json(report, json->str);
  return report;
}

void gmm_report_section(GmmReport *report, const GmmSection *section) {
  report->section = *section;
  g_autoptr(GString) line = g_string_new(section->suite);
  if (section->size.outputs > 0)
    g_string_append_printf(line, " %zux%zu", section->size.outputs, section->size.inputs);
  if (section->backend)
    g_string_append_printf(line, " on %s", section->backend);
  if (section->step) {
    g_string_append_printf(line, ", µs a %s", section->step);
    while (g_utf8_strlen(line->str, -1) < NAME_WIDTH + 2)
      g_string_append_c(line, ' ');
    for (guint i = 0; i <= LAST_COLUMN; i++)
      g_string_append_printf(line, " %9s", figures[i].label);
  }
  emit(report, report->table, "\n");
  emit_line(report, line->str);
}

void gmm_report_row(GmmReport *report, const GmmRow *row) {
  write_table_row(report, row);
  write_json_row(report, row);
  report->rows++;
  report->bad_rows += row->status == GMM_ROW_FAILED || row->status == GMM_ROW_WRONG;
  report->targets += row->n_targets;
  for (guint i = 0; i < row->n_targets; i++)
    report->met_targets += gmm_row_meets(row, &row->targets[i]);
}

void gmm_report_absence(GmmReport *report, const char *name, GmmRowStatus status, const char *why) {
  g_auto(GmmRow) row;
  gmm_row_init(&row, name);
  gmm_row_conclude(&row, status, "%s", why);
  gmm_report_row(report, &row);
}

gboolean gmm_report_finish(GmmReport *report, GError **error) {
  g_autofree GmmReport *owned = report;
  g_autofree char *summary =
      g_strdup_printf("\n%u of %u targets met\n", owned->met_targets, owned->targets);
  emit(owned, owned->table, summary);
  emit(owned, owned->json, JSON_END);
  if (owned->json && owned->json != stdout && fclose(owned->json) != 0)
    owned->write_errno = errno;
  if (owned->write_errno != 0)
    return gmm_fail(error, GMM_ERROR_WRITE, "cannot write the results: %s",
                    g_strerror(owned->write_errno));
  if (owned->bad_rows > 0)
    return gmm_fail(error, GMM_ERROR_DEVICE, "%u of %u rows failed or gave wrong results",
                    owned->bad_rows, owned->rows);
  return TRUE;
}
