element_sources = files(
  'buffer.c',
  'caps.c',
  'matrixsink.c',
  'matrixsrc.c',
  'report.c',
)
