#pragma once

#include "tests/support/trial.h"

void add_stream_tests(void);
void add_fault_tests(void);
