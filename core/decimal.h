/* Numbers as text that reads back to the same value, in any locale, and fast enough for a camera:
 * printf() takes ten times as long. */
#pragma once

#include "core/type.h"

/* The room that a call needs, which is more than it fills. */
#define GMM_DECIMAL_ROOM 96

/* Writes one value of any type but float16, as Python would: 7, 0.1, 2.0, 1e-07, nan, 1.5-2.0j. A
 * float has few digits, nearly always the fewest. Gives the end of the text, and adds no NUL. */
char *gmm_decimal_write(char *text, GmmType type, const void *value);
