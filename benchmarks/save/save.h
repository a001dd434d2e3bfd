/* gdrt-bench save: what GDRT_SAVE adds to the time of a map. */
#ifndef GDRT_BENCH_SAVE_H
#define GDRT_BENCH_SAVE_H

int save_main(int argc, char **argv);

#endif
