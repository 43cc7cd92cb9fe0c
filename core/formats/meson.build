format_sources = files()
format_deps = []
