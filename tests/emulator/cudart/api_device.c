/* Questions about devices. None of them makes a context. */
#include "call_log.h"
#include "context.h"
#include "kernel_abi.h"
#include "machine.h"
#include "support.h"

#include <stdio.h>
#include <string.h>

static void describe_limits(struct cudaDeviceProp *properties)
{
    *properties = (struct cudaDeviceProp){
        .name = "Emulated GPU",
        .major = COMPUTE_MAJOR,
        .minor = COMPUTE_MINOR,
        .multiProcessorCount = MULTIPROCESSORS,
        .warpSize = WARP_SIZE,
        .maxThreadsPerBlock = MAX_BLOCK_THREADS,
        .maxThreadsDim = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z},
        .maxGridSize = {INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ},
        .maxThreadsPerMultiProcessor = MAX_MULTIPROCESSOR_THREADS,
        .maxBlocksPerMultiProcessor = MAX_MULTIPROCESSOR_BLOCKS,
        .sharedMemPerBlock = DEFAULT_SHARED_BYTES,
        .sharedMemPerBlockOptin = OPT_IN_SHARED_BYTES,
        .sharedMemPerMultiprocessor = MULTIPROCESSOR_SHARED_BYTES,
        .reservedSharedMemPerBlock = RESERVED_SHARED_BYTES,
        .regsPerBlock = 64 << 10,
        .regsPerMultiprocessor = 64 << 10,
        .totalConstMem = 64 << 10,
        .l2CacheSize = 40 << 20,
        .memoryBusWidth = 5120,
        .asyncEngineCount = 2,
        .canMapHostMemory = 1,
        .concurrentKernels = 1,
        .hostRegisterSupported = 1,
        .managedMemory = 1,
        .memoryPoolsSupported = 1,
        .streamPrioritiesSupported = 1,
        .unifiedAddressing = 1,
    };
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    TRY(enter_device(device));
    const card_t *card = &machine()->visible[device];
    describe_limits(prop);
    prop->totalGlobalMem = machine()->memory_bytes;
    prop->pciDomainID = (int)card->domain;
    prop->pciBusID = (int)card->bus;
    prop->pciDeviceID = (int)card->slot;
    memcpy(prop->uuid.bytes, card->uuid, sizeof card->uuid);
    return cudaSuccess;
}

static int attribute_of(const struct cudaDeviceProp *p, enum cudaDeviceAttr attribute)
{
    const struct {
        enum cudaDeviceAttr attribute;
        int value;
    } known[] = {
        {cudaDevAttrComputeCapabilityMajor, p->major},
        {cudaDevAttrComputeCapabilityMinor, p->minor},
        {cudaDevAttrMultiProcessorCount, p->multiProcessorCount},
        {cudaDevAttrWarpSize, p->warpSize},
        {cudaDevAttrMaxThreadsPerBlock, p->maxThreadsPerBlock},
        {cudaDevAttrMaxBlockDimX, p->maxThreadsDim[0]},
        {cudaDevAttrMaxBlockDimY, p->maxThreadsDim[1]},
        {cudaDevAttrMaxBlockDimZ, p->maxThreadsDim[2]},
        {cudaDevAttrMaxGridDimX, p->maxGridSize[0]},
        {cudaDevAttrMaxGridDimY, p->maxGridSize[1]},
        {cudaDevAttrMaxGridDimZ, p->maxGridSize[2]},
        {cudaDevAttrMaxThreadsPerMultiProcessor, p->maxThreadsPerMultiProcessor},
        {cudaDevAttrMaxBlocksPerMultiprocessor, p->maxBlocksPerMultiProcessor},
        {cudaDevAttrMaxSharedMemoryPerBlock, (int)p->sharedMemPerBlock},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, (int)p->sharedMemPerBlockOptin},
        {cudaDevAttrMaxSharedMemoryPerMultiprocessor, (int)p->sharedMemPerMultiprocessor},
        {cudaDevAttrReservedSharedMemoryPerBlock, (int)p->reservedSharedMemPerBlock},
        {cudaDevAttrMaxRegistersPerBlock, p->regsPerBlock},
        {cudaDevAttrMaxRegistersPerMultiprocessor, p->regsPerMultiprocessor},
        {cudaDevAttrTotalConstantMemory, (int)p->totalConstMem},
        {cudaDevAttrL2CacheSize, p->l2CacheSize},
        {cudaDevAttrGlobalMemoryBusWidth, p->memoryBusWidth},
        {cudaDevAttrAsyncEngineCount, p->asyncEngineCount},
        {cudaDevAttrCanMapHostMemory, p->canMapHostMemory},
        {cudaDevAttrConcurrentKernels, p->concurrentKernels},
        {cudaDevAttrCooperativeLaunch, p->cooperativeLaunch},
        {cudaDevAttrHostRegisterSupported, p->hostRegisterSupported},
        {cudaDevAttrIntegrated, p->integrated},
        {cudaDevAttrManagedMemory, p->managedMemory},
        {cudaDevAttrMemoryPoolsSupported, p->memoryPoolsSupported},
        {cudaDevAttrPageableMemoryAccess, p->pageableMemoryAccess},
        {cudaDevAttrStreamPrioritiesSupported, p->streamPrioritiesSupported},
        {cudaDevAttrUnifiedAddressing, p->unifiedAddressing},
        {cudaDevAttrPciDomainId, p->pciDomainID},
        {cudaDevAttrPciBusId, p->pciBusID},
        {cudaDevAttrPciDeviceId, p->pciDeviceID},
        {cudaDevAttrComputeMode, cudaComputeModeDefault},
        {cudaDevAttrClockRate, 1410000},
        {cudaDevAttrMemoryClockRate, 1215000},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].attribute == attribute)
            return known[i].value;
    die("device attribute %d is not modelled; add it to %s", attribute, __FILE__);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    struct cudaDeviceProp properties;
    TRY(cudaGetDeviceProperties(&properties, device));
    *value = attribute_of(&properties, attr);
    return cudaSuccess;
}

/* Like the real one, it leaves the count unwritten when the driver is at fault. */
cudaError_t cudaGetDeviceCount(int *count)
{
    cudaError_t error = enter_driver();
    if (error == cudaSuccess || error == cudaErrorNoDevice)
        *count = machine()->n_visible;
    return api_result(error);
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    TRY(enter_device(device));
    TRY(valid_if(len > 0));
    snprintf(pciBusId, (size_t)len, "%s", machine()->visible[device].bus_id);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *pciBusId)
{
    card_t wanted;
    TRY(enter_driver());
    TRY(valid_if(card_parse_bus_id(&wanted, pciBusId)));
    for (int i = 0; i < machine()->n_visible; i++)
        if (strcmp(machine()->visible[i].bus_id, wanted.bus_id) == 0) {
            *device = i;
            return cudaSuccess;
        }
    return api_result(cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    TRY(enter_device(device));
    TRY(enter_device(peerDevice));
    *canAccessPeer = 0;
    return cudaSuccess;
}

/* The flags choose how a host thread waits, and here it always sleeps. */
cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    TRY(enter_driver());
    return api_result(valid_if((flags & ~(unsigned)cudaDeviceMask) == 0));
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    call_log_note_call();
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = enter_driver() == cudaErrorInsufficientDriver ? 0 : CUDART_VERSION;
    return cudaSuccess;
}
