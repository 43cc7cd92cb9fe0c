/* The characters of a description: blanks, comments, quotes, backslashes and variables. */
#pragma once

#include <glib.h>

typedef enum {
  GMM_FROM_FILE = 'f',
  GMM_FROM_DEFAULT = 'd',
  GMM_FROM_ARGUMENT = 'a',
  GMM_FROM_PWD = 'p',
} GmmOrigin;

/* Text with its variables filled in. It remembers them, so that they never become syntax. */
typedef struct {
  GString *bytes;
  GString *origins;       /* a GmmOrigin for each byte */
  gboolean from_argument; /* it begins with the value of a name=value, even an empty one */
} GmmText;

GmmText *gmm_text_new(void);
void gmm_text_free(GmmText *text);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GmmText, gmm_text_free)

typedef struct {
  char *name;
  char *fallback; /* its first default, as written; or NULL */
  int unset_line; /* where it was first needed and had no value; or 0 */
} GmmVariable;

void gmm_variable_free(gpointer variable);
GmmVariable *gmm_variable_find(GPtrArray *variables, const char *name);

/* The length of the variable's name that `text` begins with. */
gsize gmm_variable_name_length(const char *text);

typedef struct {
  const char *at;
  int line;              /* after an error, the line that it is about */
  GHashTable *arguments; /* name → value */
  GPtrArray *variables;  /* gains each GmmVariable that is met */
} GmmScanner;

typedef enum {
  GMM_SCAN_WORD,  /* up to a blank or one of ! = ( ) # */
  GMM_SCAN_VALUE, /* up to a blank */
  GMM_SCAN_CAPS,  /* up to a !, with its quotes left in */
} GmmScanMode;

/* Passes over white space, comments and the backslashes that continue a shell's lines. */
void gmm_scanner_skip_blanks(GmmScanner *scanner);

GmmText *gmm_scanner_read(GmmScanner *scanner, GmmScanMode mode, GError **error);
