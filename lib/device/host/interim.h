/* Relations that an operator makes for its own use, in scratch memory. */
#ifndef GDRT_DEVICE_HOST_INTERIM_H
#define GDRT_DEVICE_HOST_INTERIM_H

#include "device/host/host.h"

/* Lets an operator run another, and make that one's outputs itself. It must stay where it is. */
typedef struct diversion {
    host_call_t call; /* to run the other with */
    kernel_env_t env;
    const host_call_t *outer;
    make_output_fn *make_output;
    void *owner;
} diversion_t;

void diversion_open(diversion_t *diversion, const host_call_t *call, make_output_fn *make_output,
                    void *owner);

/* A diversion that keeps the outputs. */
typedef struct interim {
    diversion_t diversion;
    relation_t relation; /* a slab for each output, empty until it is made */
} interim_t;

/* The outputs have the types and keys of `model`, which it borrows. */
bool interim_open(interim_t *interim, const host_call_t *call, const relation_t *model,
                  uint32_t n_outputs);
void interim_close(interim_t *interim);

/* The bytes that interim_lay_out uses for an array, which are aligned as scratch is. */
size_t interim_array_size(value_type_t type, uint64_t rows, array_shape_t shape);
array_t interim_lay_out(value_type_t type, uint64_t rows, array_shape_t shape, void *memory);

/* A view of some columns of a relation, without a copy of their data. They start with its keys. */
bool projection_open(relation_t *view, const host_call_t *call, const relation_t *input,
                     const uint32_t *columns, uint32_t n_columns);
void projection_close(const relation_t *view, const host_call_t *call);

#endif
