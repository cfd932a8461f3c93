project(
  'ese',
  'c', 'cython',
  meson_version: '>=1.1',
  default_options: ['c_std=gnu11', 'warning_level=1'],
)

python = import('python').find_installation(pure: false)

if get_option('b_sanitize') != 'none'
  add_project_arguments('-DESE_SANITIZED', '-fno-sanitize-recover=all', language: 'c')
endif

cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)

common = static_library(
  'common',
  'ext/common.c',
  c_args: '-Wextra',
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
)

# Each back end names its own instruction set, so one build runs on every processor.
gf2 = static_library(
  'gf2',
  'ext/gf2/basis.c',
  'ext/gf2/bulk.c',
  'ext/gf2/cantor.c',
  'ext/gf2/dispatch.c',
  'ext/gf2/fft.c',
  'ext/gf2/field.c',
  'ext/gf2/key_terms.c',
  'ext/gf2/plan.c',
  'ext/gf2/product.c',
  'ext/gf2/small_bias.c',
  'ext/gf2/team.c',
  'ext/gf2/workspace.c',
  'ext/gf2/backends/avx2.c',
  'ext/gf2/backends/avx512.c',
  'ext/gf2/backends/neon.c',
  'ext/gf2/backends/pclmul.c',
  'ext/gf2/backends/portable.c',
  # Scheduling for register pressure makes GCC's Karatsuba kernel 7% faster.
  c_args: cc.get_supported_arguments('-Wextra', '-Wno-psabi', '-fschedule-insns', '-fsched-pressure'),
  dependencies: dependency('threads'),
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
)

codecs = static_library(
  'codecs',
  'ext/codecs/fastq_bases.c',
  'ext/codecs/fastq_block.c',
  'ext/codecs/fastq_names.c',
  'ext/codecs/fastq_records.c',
  'ext/codecs/fastq_scores.c',
  'ext/codecs/rans.c',
  c_args: '-Wextra',
  dependencies: libm,
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=3'],
)

estimate = static_library(
  'estimate',
  'ext/estimate/fingerprints.c',
  'ext/estimate/order0.c',
  c_args: cc.get_supported_arguments('-Wextra', '-fschedule-insns', '-fsched-pressure'),
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
)

# Unlike the rest of estimate/, this is built with -O3.
quality_model = static_library(
  'quality_model',
  'ext/estimate/quality_model.c',
  c_args: '-Wextra',
  dependencies: libm,
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=3'],
)

bindings = {
  'ext/gf2/_kernels.pyx': [gf2],
  'ext/codecs/_codecs.pyx': [codecs],
  'ext/estimate/_estimation.pyx': [estimate, quality_model],
}
foreach source, libraries : bindings
  python.extension_module(
    import('fs').stem(source),
    source,
    include_directories: 'ext',
    link_with: libraries + common,
    install: true,
    subdir: 'ese',
  )
endforeach

if get_option('checks')
  subdir('tests/native')
endif

install_subdir('ese', install_dir: python.get_install_dir(), install_tag: 'python-runtime')
install_subdir('estimators', install_dir: python.get_install_dir() / 'ese', install_tag: 'python-runtime')
