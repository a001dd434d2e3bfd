# The linker sends these calls of the library's own objects, and no one else's, to wrappers.c.
heap_calls = [
  'aligned_alloc', 'calloc', 'fopen64', 'free', 'getifaddrs', 'glob64', 'malloc', 'mmap64', 'munmap',
  'open_memstream', 'opendir', 'pthread_create', 'pthread_join', 'realloc', 'reallocarray', 'scandir64',
  'shmat', 'shmdt', 'shmget', 'strdup', 'tsearch',
  'idmap_add', 'map_add', 'records_give', 'records_take',
  'client_new', 'close', 'eventfd', 'open64',
  'mailbag_address', 'net_send_batch', 'sched_step', 'shuffler_on_open', 'writer_grow',
]
heap_wraps = '-Wl,--wrap=' + ',--wrap='.join(heap_calls)

heap_include = include_directories('.', '..')
heap_sources = files('holdings.c', 'ledger.c', 'main.c', 'sample.c', 'stacks.c', 'verdicts.c', 'work_arrow.c',
                     'work_mpi.c', 'work_tables.c', 'work_tasks.c', 'wrappers.c')
heap_objects = common_library.extract_objects('common/process.c')

# A program with the library inside it looks for the plug-in in ../lib.
subdir('bin')
if have_cuda
  subdir('lib')
endif
