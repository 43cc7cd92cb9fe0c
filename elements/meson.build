element_sources = files(
  'buffer.c',
  'caps.c',
  'report.c',
)
