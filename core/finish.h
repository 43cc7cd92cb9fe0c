/* The host's last step: y = alpha · (the parts' sum) + bias + beta · (the y before). */
#pragma once

#include "core/array.h"

typedef struct {
  double alpha, beta;
} GmmGains;

typedef struct {
  GmmType type;   /* of the output */
  gsize outputs;  /* values in one result */
  gboolean split; /* each result comes as a vector of real parts and one of imaginary parts */
  guint summands;
  gsize summand_bytes; /* from one part's results to the next part's */
  const void *bias;    /* of the output's type, or NULL */
  void *previous;      /* the last finite y */
} GmmFinish;

/* Turns `frames` bare results, which it spoils, into outputs. */
void gmm_finish(const GmmFinish *finish, GmmGains gains, void *results, gsize frames, void *output);
