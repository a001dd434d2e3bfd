/* Picking rows is gathering them. */
#include "device/cuda/gather.h"
#include "device/cuda/operators.h"

bool cuda_pick(device_t *device, const kernel_env_t *env, const relation_t *input,
               const uint64_t *rows, uint64_t n_rows, fault_t *fault)
{
    operation_t op;
    gpu_relation_t uploaded;
    if (!operation_begin(&op, device, env, fault) || !relation_upload(&op, input, &uploaded))
        return false;
    row_list_t list = {.width = sizeof *rows};
    if (rows && n_rows > 0) {
        list.numbers = operation_upload(&op, rows, n_rows * sizeof *rows);
        if (!list.numbers)
            return false;
    }
    return gather_relation(&op, input, &uploaded, list, rows ? n_rows : uploaded.rows);
}
