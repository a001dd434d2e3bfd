lib_include = include_directories('.')
lib_sources = files(
  'base/fault.c',
  'base/idmap.c',
  'base/log.c',
  'base/map.c',
  'base/memory.c',
  'base/records.c',
  'base/settings.c',
  'base/struct_size.c',
  'base/text.c',
  'base/thread.c',
  'client/await.c',
  'client/client.c',
  'client/data.c',
  'client/everywhere.c',
  'client/future.c',
  'client/handles.c',
  'client/kinds.c',
  'client/map.c',
  'client/own_kinds.c',
  'client/queue.c',
  'client/read.c',
  'client/request.c',
  'client/submit.c',
  'client/task.c',
  'client/task_data.c',
  'client/task_scratch.c',
  'client/wait.c',
  'net/interfaces.c',
  'net/loop.c',
  'net/loop_wait.c',
  'net/net.c',
  'net/traffic.c',
  'net/ucx_setup.c',
  'runtime/exit_guard.c',
  'runtime/gpus.c',
  'runtime/group.c',
  'runtime/job.c',
  'runtime/launcher.c',
  'runtime/main.c',
  'runtime/resources.c',
  'runtime/router.c',
  'runtime/startup.c',
  'runtime/stats.c',
  'runtime/wiring.c',
  'sched/accounts.c',
  'sched/balance.c',
  'sched/copies.c',
  'sched/dispatch.c',
  'sched/graph.c',
  'sched/nesting.c',
  'sched/outcomes.c',
  'sched/queue.c',
  'sched/sched.c',
  'sched/shuffles.c',
  'sched/spread.c',
  'sched/workers.c',
  'shuffle/shuffler.c',
  'store/folder.c',
  'store/pool.c',
  'store/segment.c',
  'store/store.c',
  'store/twins.c',
  'table/batch.c',
  'table/frame.c',
  'table/operators.c',
  'table/plans.c',
  'table/schema.c',
  'table/table.c',
  'transfer/fetch.c',
  'transfer/link_stats.c',
  'transfer/replicas.c',
  'transfer/serve.c',
  'transfer/staging.c',
  'transfer/transfer.c',
  'wire/codec.c',
  'wire/mailbag.c',
  'wire/messages.c',
  'worker/execute.c',
  'worker/intake.c',
  'worker/report.c',
  'worker/worker.c',
)
subdir('device/host')
subdir('place')
lib_sources += host_device_sources + place_sources
lib_deps = [mpi_dep, ucx_dep, hwloc_dep, numa_dep, threads_dep, dl_dep, m_dep]

# Unit tests link this, to reach the symbols that the shared library hides.
gdrt_internal = static_library('gdrt-internal', lib_sources,
                               include_directories: [public_include, lib_include],
                               dependencies: lib_deps,
                               c_args: '-fexceptions', # to notice one that leaves a task
                               gnu_symbol_visibility: 'hidden', pic: true)
gdrt_internal_dep = declare_dependency(link_with: gdrt_internal, dependencies: lib_deps,
                                       include_directories: [public_include, lib_include])

# nodelete: the exit handler must outlive a dlclose.
gdrt = shared_library('gdrt', link_whole: gdrt_internal, dependencies: lib_deps,
                      link_args: '-Wl,-z,nodelete',
                      version: meson.project_version(), install: true)
gdrt_dep = declare_dependency(link_with: gdrt, include_directories: public_include)
import('pkgconfig').generate(gdrt, description: 'Tasks, shuffles and tables for GPU clusters')

# The plug-in is declared here because libgdrt looks for it in its own folder.
subdir('device/cuda')
if have_cuda
  gdrt_cuda = shared_module('gdrt-cuda', cuda_plugin_sources,
                            include_directories: [public_include, lib_include],
                            dependencies: cuda_plugin_deps,
                            gnu_symbol_visibility: 'hidden', install: true)
endif
