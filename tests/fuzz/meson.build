# Each target is NAME.c, with the number of mutations that the ordinary tests try in a second or two.
fuzz_targets = {
  'scheduler_file': 20000,
  'checkpoint': 300,
  'messages': 5000,
  'trace': 1000,
}

fuzz_support = static_library('fuzz-support', 'fuzz.c')
fuzz_replay = static_library('fuzz-replay', 'replay.c', include_directories: lib_include)
foreach name, mutations : fuzz_targets
  sources = [name + '.c'] + (name == 'messages' ? ['mute_net.c'] : [])
  replay = executable('replay-' + name, sources, link_with: [fuzz_replay, fuzz_support],
                      dependencies: gdrt_internal_dep)
  test('fuzz-' + name, replay, args: ['--mutations', mutations.to_string()], suite: 'fuzz', timeout: 120)
  if get_option('fuzz')
    executable('fuzz-' + name, sources, link_with: fuzz_support, dependencies: gdrt_internal_dep,
               link_args: '-fsanitize=fuzzer')
  endif
endforeach
