# Programs that link the product's own objects. Each is built only when it is named.
wrapped = {
  'races': ['pthread_create'],
  'residue': [],
  'shortages': [
    'aligned_alloc', 'calloc', 'malloc', 'mmap64', 'pthread_create', 'realloc',
    'workspace_return', 'workspace_take',
  ],
  'timing': [],
  'undefined': [],
}

foreach name, symbols : wrapped
  link_args = []
  foreach symbol : symbols
    link_args += '-Wl,--wrap=' + symbol
  endforeach
  executable(
    name, name + '.c', 'cases.c',
    build_by_default: false,
    dependencies: libm,
    include_directories: '../../ext',
    link_args: link_args,
    link_with: [gf2, codecs, quality_model, common],
  )
endforeach
