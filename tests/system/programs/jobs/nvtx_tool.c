/* Stands in for Nsight: NVTX_INJECTION64_PATH loads it, and it prints each range as it ends. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

enum { DEEPEST = 8, NAME_SIZE = 256 };

static _Thread_local char names[DEEPEST][NAME_SIZE];
static _Thread_local int depth;

static int push(const char *name)
{
    snprintf(names[depth % DEEPEST], NAME_SIZE, "%s", name);
    return depth++;
}

static int pop(void)
{
    depth--;
    printf("range name=%s depth=%d\n", names[depth % DEEPEST], depth);
    (void)fflush(stdout);
    return depth;
}

/* NOLINTBEGIN(readability-identifier-naming): NVTX's name */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table)
{
    const NvtxExportTableCallbacks *callbacks = find_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!callbacks || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
/* NOLINTEND(readability-identifier-naming) */
