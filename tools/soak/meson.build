soak_sources = files(
  '../bench/loader.c',
  '../bench/properties.c',
  'answers.c',
  'gauges.c',
  'main.c',
  'progress.c',
  'stream.c',
)
