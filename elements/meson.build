element_sources = files(
  'arraysource.c',
  'buffer.c',
  'caps.c',
  'matrixsink.c',
  'matrixsrc.c',
  'report.c',
)
